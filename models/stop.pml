/* Stopping the world, with postponement and mutexes.
 *
 *   enter, leave           wisp_enter and wisp_leave (wisp/thread.h); rearm (world/scope.c)
 *   suspend, try_resume    wisp__acquire_suspended and try_resume (world/suspend.c)
 *   Collector              request_stop, await_arrivals and give_up (world/stop.c)
 *
 * The inline enter has no fence, so its store of the depth waits in a store buffer until the
 * processor drains it, the thread fences, or the collector calls membarrier.
 *
 * Checked: no thread touches the heap during a pause, none parks holding a mutex that it took with
 * wisp_mutex_lock, and nobody waits for ever, even with a plain mutex held across a safepoint.
 *
 * Each of these must fail:
 *   BROKEN_NO_MEMBARRIER    the collector trusts a depth that may still be in a store buffer
 *   BROKEN_KEEP_SPAN        a nested enter that saw the request leaves the fast path open
 *   BROKEN_NO_RECHECK       a thread resumes without looking at the request again
 *   BROKEN_NEVER_GIVE_UP    the collector waits for late threads for ever
 *   BROKEN_PARK_WITH_MUTEX  wisp_mutex_lock keeps the mutex while it parks
 */

#define THREADS 2
#define NONE 0
#define AT_POLLS 1
#define ANYWHERE 2
#define NOBODY THREADS

byte depth[THREADS];
bool buffered[THREADS]; /* the collector still reads zero */
bool span[THREADS];
byte request;
bool paused;
byte mutex_owner = NOBODY;

#define SEEN_IN_SCOPE(i) (depth[i] > 0 && !buffered[i])

inline touch_heap() { assert(!paused) }

inline try_resume() {
    depth[me] = 1;
#ifdef BROKEN_NO_RECHECK
    running = true
#else
    if
    :: request == NONE -> running = true
    :: else -> depth[me] = 0; running = false
    fi
#endif
}

inline suspend() { atomic { depth[me] = 0; buffered[me] = false } }

inline park() {
    suspend();
    do
    :: request == NONE;
       try_resume();
       if :: running -> break :: else fi
    od
}

inline safepoint() { if :: request == ANYWHERE -> park() :: else fi }

/* `nested` stands for a depth above one. */
inline enter(nested) {
    if :: !nested -> atomic { depth[me] = 1; buffered[me] = true } :: else fi;
    if
    :: span[me]
    :: else ->
       do
       :: span[me] = true;
          buffered[me] = false;
          if :: request == NONE -> break :: else fi;
#ifndef BROKEN_KEEP_SPAN
          span[me] = false;
#endif
          if :: nested -> safepoint(); break :: else fi;
          depth[me] = 0;
          request == NONE;
          atomic { depth[me] = 1; buffered[me] = true }
       od
    fi
}

inline leave() { suspend() }

inline lock() { atomic { mutex_owner == NOBODY -> mutex_owner = me } }

inline wisp_lock() {
    suspend();
    lock();
    do
    :: try_resume();
       if :: running -> break :: else fi;
#ifndef BROKEN_PARK_WITH_MUTEX
       mutex_owner = NOBODY;
#endif
       assert(mutex_owner != me);
       request == NONE;
       lock()
    od
}

active [THREADS] proctype Thread() {
    byte me = _pid;
    bool running;
end:
    do
    :: true -> enter(false);
       touch_heap();
       if
       :: skip
       :: true -> enter(true)
       :: request != NONE -> park() /* wisp_poll */
       :: true -> lock(); safepoint(); touch_heap(); mutex_owner = NOBODY
       :: wisp_lock(); touch_heap(); safepoint(); mutex_owner = NOBODY
       fi;
       touch_heap();
       leave()
    :: break
    od
}

active proctype Collector() {
    bool late[THREADS];
    bool was_open;
    byte attempts, i;
    do
    :: attempts == 3 -> break
    :: else ->
       attempts++;
       if :: request = AT_POLLS :: request = ANYWHERE fi;
       was_open = false;
       for (i : 0 .. THREADS - 1) {
           atomic { late[i] = true; was_open = was_open || span[i]; span[i] = false }
       }
#ifndef BROKEN_NO_MEMBARRIER
       if :: was_open -> buffered[0] = false; buffered[1] = false :: else fi;
#endif
       do
       :: atomic { late[0] && !SEEN_IN_SCOPE(0) -> late[0] = false }
       :: atomic { late[1] && !SEEN_IN_SCOPE(1) -> late[1] = false }
       :: request == AT_POLLS -> request = ANYWHERE
       :: !late[0] && !late[1] -> paused = true; paused = false; break
#ifndef BROKEN_NEVER_GIVE_UP
       :: late[0] || late[1] -> break
#endif
       od;
       request = NONE
    od
}
