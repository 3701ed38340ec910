#include <errno.h>

#include <wisp/lock.h>

#include "world/suspend.h"

struct wait {
    pthread_mutex_t *mutex;
    pthread_cond_t *cond; /* NULL once the wait is over, and only the mutex is wanted back */
    const struct timespec *deadline;
    pthread_rwlock_t *rwlock;
    int (*lock_rwlock)(pthread_rwlock_t *);
    int result;
};

/* A robust mutex whose owner died is held too, but unlocking it now would ruin it. */
static bool acquire_mutex(void *arg)
{
    struct wait *wait = arg;
    pthread_cond_t *cond = wait->cond;
    wait->cond = NULL;
    int error;
    if (!cond)
        error = pthread_mutex_lock(wait->mutex);
    else if (wait->deadline)
        error = pthread_cond_timedwait(cond, wait->mutex, wait->deadline);
    else
        error = pthread_cond_wait(cond, wait->mutex);
    if (error)
        wait->result = error;
    return error == 0 || error == ETIMEDOUT;
}

static void release_mutex(void *arg)
{
    pthread_mutex_unlock(((struct wait *)arg)->mutex);
}

static int wait_for_mutex(wisp_thread *t, struct wait wait)
{
    wisp__acquire_suspended(t->host, acquire_mutex, release_mutex, &wait);
    return wait.result;
}

int wisp_mutex_lock(wisp_thread *t, pthread_mutex_t *mutex)
{
    wisp__refuse_in_hook("wisp_mutex_lock");
    int error = pthread_mutex_trylock(mutex);
    return error == EBUSY ? wait_for_mutex(t, (struct wait){.mutex = mutex}) : error;
}

int wisp_cond_wait(wisp_thread *t, pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    wisp__refuse_in_hook("wisp_cond_wait");
    return wait_for_mutex(t, (struct wait){.mutex = mutex, .cond = cond});
}

int wisp_cond_timedwait(wisp_thread *t, pthread_cond_t *cond, pthread_mutex_t *mutex,
                        const struct timespec *deadline)
{
    wisp__refuse_in_hook("wisp_cond_timedwait");
    return wait_for_mutex(t, (struct wait){.mutex = mutex, .cond = cond, .deadline = deadline});
}

static bool acquire_rwlock(void *arg)
{
    struct wait *wait = arg;
    wait->result = wait->lock_rwlock(wait->rwlock);
    return wait->result == 0;
}

static void release_rwlock(void *arg)
{
    pthread_rwlock_unlock(((struct wait *)arg)->rwlock);
}

static int wait_for_rwlock(wisp_thread *t, pthread_rwlock_t *lock, int (*take)(pthread_rwlock_t *))
{
    struct wait wait = {.rwlock = lock, .lock_rwlock = take};
    wisp__acquire_suspended(t->host, acquire_rwlock, release_rwlock, &wait);
    return wait.result;
}

int wisp_rwlock_rdlock(wisp_thread *t, pthread_rwlock_t *lock)
{
    wisp__refuse_in_hook("wisp_rwlock_rdlock");
    int error = pthread_rwlock_tryrdlock(lock);
    return error == EBUSY ? wait_for_rwlock(t, lock, pthread_rwlock_rdlock) : error;
}

int wisp_rwlock_wrlock(wisp_thread *t, pthread_rwlock_t *lock)
{
    wisp__refuse_in_hook("wisp_rwlock_wrlock");
    int error = pthread_rwlock_trywrlock(lock);
    return error == EBUSY ? wait_for_rwlock(t, lock, pthread_rwlock_wrlock) : error;
}
