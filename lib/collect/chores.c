#include "collect/chores.h"

#include "base/check.h"
#include "base/offheap.h"

struct wisp__chore {
    struct wisp__chore *_Atomic next;
    wisp_weak obj;
    wisp__chore_fn *run;
};

bool wisp__chores_add(struct wisp__chores *chores, wisp_weak obj, wisp__chore_fn *run)
{
    struct wisp__chore *chore = wisp__malloc(sizeof *chore);
    if (!chore)
        return false;
    chore->obj = obj;
    chore->run = run;
    struct wisp__chore *first = atomic_load(&chores->first);
    do
        atomic_init(&chore->next, first);
    while (!atomic_compare_exchange_weak(&chores->first, &first, chore));
    return true;
}

/* Not inlined, so that the caller's frame holds no stale pointer to the object. */
static __attribute__((noinline)) enum wisp__chore_result run_one(const struct wisp__chore *chore,
                                                                 wisp_thread *t)
{
    wisp_enter(t);
    void *obj = wisp_weak_get(t, chore->obj);
    enum wisp__chore_result result = obj ? chore->run(t, obj) : WISP__CHORE_IS_OVER;
    wisp_leave(t);
    return result;
}

bool wisp__chores_run(struct wisp__chores *chores, wisp_thread *t)
{
    WISP__CHECK(!wisp__in_scope(t));
    bool dropped = false;
    t->does_chores = true;
    struct wisp__chore *_Atomic *link = &chores->first;
    for (struct wisp__chore *chore; (chore = atomic_load(link));) {
        enum wisp__chore_result result = run_one(chore, t);
        dropped |= result == WISP__CHORE_DROPPED_DATA;
        /* If another thread has just added a chore before this one, the next pass unlinks it. */
        struct wisp__chore *expected = chore;
        if (result == WISP__CHORE_IS_OVER &&
            atomic_compare_exchange_strong(link, &expected, atomic_load(&chore->next)))
            wisp__free(chore);
        else
            link = &chore->next;
    }
    t->does_chores = false;
    if (dropped)
        wisp__world_note_use(t->world);
    return dropped;
}

void wisp__chores_destroy(struct wisp__chores *chores)
{
    for (struct wisp__chore *chore = atomic_load(&chores->first), *next; chore; chore = next) {
        next = atomic_load(&chore->next);
        wisp__free(chore);
    }
}
