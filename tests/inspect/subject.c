/* The program that tools.py examines from outside: subject ACTION [PATH]. It uses the public API
 * alone, and is also compiled with ASan against the plain library. */
#include <dlfcn.h>
#include <sys/auxv.h>

#include "../core/fixture.h"

#define ODD_NAME "a\"b\nc\\d\xff\xc3\xa9"

static const wisp_enum moods = WISP_ENUM_INIT("Mood", {"calm", 0}, {"tense", -2});

typedef struct Account {
    char password[16];
    short balance[2];
    int mood;
    double rate;
    Vector *history;
    wisp_weak favourite;
} Account;
WISP_STATIC_TYPE(Account,
                 WISP_FIELDS(WISP_VALUE(Account, password), WISP_VALUE(Account, balance),
                             WISP_ENUM(Account, mood, &moods), WISP_VALUE(Account, rate),
                             WISP_REF(Account, history, Vector), WISP_WEAK(Account, favourite)));

/* For gdb. */
static volatile struct {
    wisp_weak live;
    wisp_weak dead;
    wisp_weak null;
    void *object;
    void *killed;
    void *freed;
} shown;

/* account -> 1000 nodes, one killed; globals -> an object of an odd name. */
static void build(wisp_thread *t)
{
    static void *global;
    wisp_enter(t);
    Account *account = WISP_NEW(t, Account);
    *account = (Account){"hunter2", {-5, 7}, -2, 0.5, new_vector(t, 100), {0}};
    for (size_t i = 0; i < 100; i++)
        account->history->items[i] = new_list(t, 10);
    shown.live = account->favourite = wisp_weak_of(t, account->history->items[7]);
    shown.object = account;
    wisp_kill(t, shown.killed = account->history->items[9]);
    shown.dead = wisp_weak_of(t, shown.freed = new_node(t, 0));
    wisp_root_set_name(new_root(t, account), ODD_NAME);
    global =
        wisp_new(t, wisp_type_define(&(wisp_type){.name = ODD_NAME, .size = 8, .align = 8}), 0);
    REQUIRE(global && wisp_root_source_range(wisp_thread_heap(t), "globals", &global, 1));
    wisp_leave(t);
    REQUIRE(wisp_collect(t) == 0);
}

static NOINLINE void stop_here(void)
{
    __asm__ volatile("" ::: "memory");
}

static atomic_bool started, finished;

static void *poll_until_finished(void *heap)
{
    wisp_thread *t = wisp_attach(heap, ODD_NAME);
    wisp_enter(t);
    for (atomic_store(&started, true); !atomic_load(&finished);)
        wisp_poll(t);
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static void run_threads(wisp_thread *t)
{
    static Fate fate;
    pthread_t thread = start_thread(poll_until_finished, wisp_thread_heap(t));
    WAIT_UNTIL(atomic_load(&started));
    wisp_enter(t);
    new_resource(t, &fate, NULL);
    wisp_leave(t);
    collect_fully(t);
    atomic_store(&finished, true);
    join_thread(thread);
}

/* Leaves no copy of the address on the stack of its caller. */
static NOINLINE void own_memory(wisp_thread *t, size_t bytes, bool keep)
{
    wisp_enter(t);
    Bytes *owner = new_bytes(t, sizeof(void *));
    *(void **)owner->data = malloc(bytes);
    if (keep)
        new_root(t, owner);
    wisp_leave(t);
}

static void *own_memory_on_a_thread(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    own_memory(t, 1111, true);
    own_memory(t, 2222, false);
    return NULL;
}

/* Leaves two objects to the globals of a shared library. */
static int forget_roots(wisp_thread *t, const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void (*keep)(void *, void *);
    *(void **)&keep = dlsym(library, "keep");
    wisp_enter(t);
    keep(new_node(t, 1), new_node(t, 2));
    wisp_leave(t);
    return wisp_collect(t);
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    wisp_thread *t = open_manual_heap();
    wisp_heap *heap = wisp_thread_heap(t);
    if (strcmp(action, "secure") == 0)
        _exit(getauxval(AT_SECURE) ? 7 : 0);
    if (strcmp(action, "forget") == 0)
        return forget_roots(t, argv[2]);
    build(t);
    stop_here();
    if (strcmp(action, "snapshot") == 0 || strcmp(action, "values") == 0)
        REQUIRE(wisp_snapshot_write(t, argv[2], *action == 'v' ? WISP_SNAPSHOT_VALUES : 0) == 0);
    if (strcmp(action, "metrics") == 0)
        REQUIRE(wisp_metrics_print(&heap, (const char *[]){ODD_NAME}, 1, stdout) == 0);
    if (strcmp(action, "threads") == 0)
        run_threads(t);
    if (strcmp(action, "use-freed") == 0)
        printf("%" PRIu64 "\n", ((Node *)shown.freed)->id);
    if (strcmp(action, "own") == 0) {
        join_thread(start_thread(own_memory_on_a_thread, heap));
        return wisp_collect(t);
    }
    /* Freed slots and pages must be usable again. */
    for (int round = 0; round < 3; round++) {
        churn(t, 3000);
        wisp_enter(t);
        memset(new_bytes(t, 50000)->data, 1, 50000);
        wisp_leave(t);
        REQUIRE(wisp_collect(t) == 0);
    }
    close_heap(t);
    return 0;
}
