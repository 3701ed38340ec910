#include "collect/chores.h"

#include "base/check.h"
#include "base/offheap.h"
#include "base/testing.h"
#include "world/suspend.h"

struct wisp__chore {
    struct wisp__chore *_Atomic next;
    wisp_weak obj;
    wisp__chore_fn *run;
};

static bool add(struct wisp__chore *_Atomic *list, wisp_weak obj, wisp__chore_fn *run)
{
    struct wisp__chore *chore = wisp__malloc(sizeof *chore);
    if (!chore)
        return false;
    wisp__step("chores.adding");
    chore->obj = obj;
    chore->run = run;
    struct wisp__chore *first = atomic_load(list);
    do
        atomic_init(&chore->next, first);
    while (!atomic_compare_exchange_weak(list, &first, chore));
    return true;
}

bool wisp__chores_add(struct wisp__chores *chores, wisp_weak obj, wisp__chore_fn *run)
{
    return add(&chores->first, obj, run);
}

bool wisp__errands_add(struct wisp__chores *chores, wisp_weak obj, wisp__chore_fn *run)
{
    return add(&chores->errands, obj, run);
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

static bool run_list(struct wisp__chore *_Atomic *link, wisp_thread *t, bool is_once)
{
    WISP__CHECK(!wisp__in_scope(t));
    bool dropped = false;
    t->does_chores = true;
    for (struct wisp__chore *chore; (chore = atomic_load(link));) {
        enum wisp__chore_result result = run_one(chore, t);
        dropped |= result == WISP__CHORE_DROPPED_DATA;
        /* If another thread has just added a chore before this one, the next pass unlinks it. */
        struct wisp__chore *expected = chore;
        if ((is_once || result == WISP__CHORE_IS_OVER) &&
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

static void acquire(void *lock)
{
    wisp__object_lock_acquire(lock);
}

bool wisp__errands_run(struct wisp__chores *chores, wisp_thread *t)
{
    /* An errand stays on the list until it has run. */
    if (!atomic_load(&chores->errands))
        return false;
    wisp__run_suspended(t->host, acquire, &chores->runs_errands);
    bool dropped = run_list(&chores->errands, t, true);
    wisp__object_lock_release(&chores->runs_errands);
    return dropped;
}

bool wisp__chores_run(struct wisp__chores *chores, wisp_thread *t)
{
    bool dropped = wisp__errands_run(chores, t);
    return run_list(&chores->first, t, false) || dropped;
}

static void free_list(struct wisp__chore *chore)
{
    for (struct wisp__chore *next; chore; chore = next) {
        next = atomic_load(&chore->next);
        wisp__free(chore);
    }
}

void wisp__chores_destroy(struct wisp__chores *chores)
{
    free_list(atomic_load(&chores->first));
    free_list(atomic_load(&chores->errands));
}
