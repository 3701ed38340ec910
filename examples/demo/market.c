/* Each worker makes tokens, keeps its latest few on a shelf, and swaps weak pointers to them for
 * those of others on a shared board. Nothing is ever freed by hand. */
#include <stdatomic.h>
#include <string.h>

#include "demo.h"

/* What is traded. It holds its own weak pointer, so a reader can tell if it got the wrong one. */
typedef struct Token {
    wisp_weak self;
    uint64_t checksum;
} Token;
WISP_STATIC_TYPE(Token, WISP_FIELDS(WISP_WEAK(Token, self), WISP_VALUE(Token, checksum)));

typedef struct Shelf {
    size_t length;
    WISP_GUARDED(Token *) tokens[];
} Shelf;
WISP_STATIC_TYPE(Shelf, WISP_FIELDS(WISP_FLEX_REFS(Shelf, tokens, Token)), .guarded = true);

enum {
    SHELF_LENGTH = 4096,
    BOARD_LENGTH = 1 << 17,
    TRADES_PER_SCOPE = 256,
    ADDRESS_WORDS = 1 << 20 /* a bit for each 16 bytes of 1 GiB, far more than this heap spans */
};

typedef struct Worker {
    pthread_t thread;
    pthread_mutex_t lock; /* guards `published` */
    Tally published;
} Worker;

static struct {
    wisp_heap *heap;
    atomic_bool closing;
    int worker_count;
    Worker workers[MAX_WORKERS];
    wisp_weak board[BOARD_LENGTH]; /* weak pointers can live anywhere */
    _Atomic uint64_t addresses_seen[ADDRESS_WORDS];
} market;

static bool was_address_seen(const Token *token)
{
    uintptr_t granule = (uintptr_t)token / 16;
    _Atomic uint64_t *word = &market.addresses_seen[granule / 64 % ADDRESS_WORDS];
    uint64_t bit = (uint64_t)1 << granule % 64;
    return (atomic_load(word) & bit) || (atomic_fetch_or(word, bit) & bit);
}

static void trade(wisp_thread *t, Shelf *shelf, uint64_t *random, Tally *tally)
{
    Token *mine = or_exit(WISP_NEW(t, Token));
    mine->self = wisp_weak_of(t, mine);
    mine->checksum = ~mine->self.bits;
    WISP_STORE(t, shelf->tokens[tally->made++ % shelf->length], mine);
    tally->reused += was_address_seen(mine);

    wisp_weak *place = &market.board[random_below(random, BOARD_LENGTH)];
    wisp_weak received = WISP_EXCHANGE(t, *place, mine->self);
    Token *theirs = WISP_WEAK_GET(t, Token, received);
    if (!theirs) {
        tally->found_dead += received.bits != 0;
        return;
    }
    tally->found_alive++;
    tally->wrong += theirs->self.bits != received.bits || theirs->checksum != ~received.bits;
    if (random_below(random, 16) == 0 && wisp_kill(t, theirs)) {
        tally->killed++;
        tally->wrong += wisp_weak_get(t, received) != NULL;
    }
}

static void *work(void *arg)
{
    Worker *worker = arg;
    uint64_t random = (uintptr_t)worker;
    Tally tally = {0};
    wisp_thread *t = or_exit(wisp_attach(market.heap, "trader"));
    wisp_enter(t);
    Shelf *shelf = or_exit(WISP_NEW_FLEX(t, Shelf, SHELF_LENGTH));
    shelf->length = SHELF_LENGTH;
    wisp_root *root = or_exit(wisp_root_new(t, shelf));
    wisp_leave(t);

    while (!atomic_load(&market.closing)) {
        wisp_enter(t);
        for (int i = 0; i < TRADES_PER_SCOPE; i++)
            trade(t, shelf, &random, &tally);
        wisp_leave(t);

        pthread_mutex_lock(&worker->lock);
        worker->published = tally;
        pthread_mutex_unlock(&worker->lock);
    }
    wisp_root_free(root);
    wisp_detach(t);
    return NULL;
}

void market_open(wisp_heap *heap, int workers)
{
    memset(&market, 0, sizeof market); /* the weak pointers of an earlier heap mean nothing here */
    market.heap = heap;
    market.worker_count = workers;
    for (Worker *worker = market.workers; worker < market.workers + workers; worker++) {
        pthread_mutex_init(&worker->lock, NULL);
        int error = pthread_create(&worker->thread, NULL, work, worker);
        if (error) {
            fprintf(stderr, "wisp-demo: cannot start a worker: %s\n", strerror(error));
            _Exit(1);
        }
    }
}

Tally market_tally(void)
{
    Tally sum = {0};
    for (Worker *worker = market.workers; worker < market.workers + market.worker_count; worker++) {
        pthread_mutex_lock(&worker->lock);
        sum.made += worker->published.made;
        sum.reused += worker->published.reused;
        sum.killed += worker->published.killed;
        sum.found_alive += worker->published.found_alive;
        sum.found_dead += worker->published.found_dead;
        sum.wrong += worker->published.wrong;
        pthread_mutex_unlock(&worker->lock);
    }
    return sum;
}

void market_close(void)
{
    atomic_store(&market.closing, true);
    for (int i = 0; i < market.worker_count; i++)
        pthread_join(market.workers[i].thread, NULL);
}
