/* Locks that do not hold up collection.
 *
 * Each call waits as if in a blocking region, and never parks while it holds the lock that it was
 * asked for. Use them for any lock that some thread holds across an allocation. Unlock and signal
 * with the usual pthread calls. A failure does not set wisp_last_error. */
#ifndef WISP_LOCK_H
#define WISP_LOCK_H

#include <pthread.h>
#include <time.h>

#include <wisp/base.h>

WISP__BEGIN

/* Locks `mutex`. Works in or out of a scope; may park and block; fails as pthread_mutex_lock. */
WISP__API int wisp_mutex_lock(wisp_thread *t, pthread_mutex_t *mutex);

/* Waits on `cond`. Works in or out of a scope; may park and block; fails, wakes spuriously and can
 * be cancelled as pthread_cond_wait. */
WISP__API int wisp_cond_wait(wisp_thread *t, pthread_cond_t *cond, pthread_mutex_t *mutex);

/* Waits on `cond` until `deadline`. Works in or out of a scope; may park and block; fails as
 * pthread_cond_timedwait. */
WISP__API int wisp_cond_timedwait(wisp_thread *t, pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *deadline);

/* Strict ISO C modes hide pthread_rwlock_t; define _POSIX_C_SOURCE as 200112L or later. */
#ifdef PTHREAD_RWLOCK_INITIALIZER
/* Locks for reading. Works in or out of a scope; may park and block; fails as
 * pthread_rwlock_rdlock. */
WISP__API int wisp_rwlock_rdlock(wisp_thread *t, pthread_rwlock_t *lock);

/* Locks for writing. Works in or out of a scope; may park and block; fails as
 * pthread_rwlock_wrlock. */
WISP__API int wisp_rwlock_wrlock(wisp_thread *t, pthread_rwlock_t *lock);
#endif

WISP__END

#endif
