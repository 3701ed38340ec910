/* Stopping the world, with postponement, naps and mutexes.
 *
 *   enter, leave           wisp_enter and wisp_leave (wisp/thread.h); rearm (world/scope.c)
 *   suspend, try_resume    wisp__acquire_suspended and try_resume (world/suspend.c)
 *   nap                    wisp__nap (world/suspend.c)
 *   call_for_retry         let_postponed_collection_run (world/scope.c)
 *   look_for_scopes        wisp__world_saw_scope (world/stop.c)
 *   Collector              request_stop, await_arrivals and give_up (world/stop.c)
 *
 * The inline enter has no fence, so its store of the depth waits in a store buffer until the
 * processor drains it, the thread fences, or the collector calls membarrier.
 *
 * Checked: no thread touches the heap during a pause, none parks holding a mutex that it took with
 * wisp_mutex_lock, and nobody waits for ever, even with a plain mutex held across a safepoint and
 * a collector that has endless patience for threads that compute. No thread makes a stop wait by
 * sleeping on in a nap, or in its call for a retry.
 *
 * Each of these must fail:
 *   BROKEN_NO_MEMBARRIER    the collector trusts a depth that may still be in a store buffer
 *   BROKEN_KEEP_SPAN        a nested enter that saw the request leaves the fast path open
 *   BROKEN_NO_RECHECK       a thread resumes without looking at the request again
 *   BROKEN_NEVER_GIVE_UP    the collector waits for late threads for ever
 *   BROKEN_PARK_WITH_MUTEX  wisp_mutex_lock keeps the mutex while it parks
 *   BROKEN_WAIT_FOR_SLEEPER a patient collector takes a thread that sleeps for one that computes
 *   BROKEN_NO_WAKE          a request does not wake the threads that nap
 *   BROKEN_LATE_TICKET      a nap takes its ticket after it has looked at the request
 *   BROKEN_RETRY_IN_SCOPE   a straggler stays in its scope while it waits for the retry
 *   BROKEN_RETRY_NO_REARM   it takes its scope back without looking at the request
 *   BROKEN_LOOK_NO_FENCE    a stop forgets that a look for scopes closed the fast path unfenced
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
bool wants_mutex[THREADS]; /* in its scope */

/* Only thread 0 naps or becomes a straggler, which keeps the states few. */
bool has_ticket; /* and no request has been announced since it took it */
bool waits;      /* for a request, in a nap or after its call for a retry */
bool straggler;

#define SEEN_IN_SCOPE(i) (depth[i] > 0 && !buffered[i])
#define SLEEPS_ON_MUTEX(i) (wants_mutex[i] && mutex_owner != NOBODY)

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

/* The wait has a time limit, so it may end at any moment. */
inline await_request() {
    waits = true;
    atomic { waits = false; has_ticket = false }
}

inline nap() {
#ifndef BROKEN_LATE_TICKET
    has_ticket = true;
#endif
    if
    :: request == AT_POLLS -> /* wisp__may_hurry_to_safepoint */
       atomic { has_ticket = false; buffered[me] = false; span[me] = false }
    :: request == NONE ->
#ifdef BROKEN_LATE_TICKET
       has_ticket = true;
#endif
       await_request()
    :: request != NONE -> has_ticket = false; park()
    fi;
    safepoint()
}

inline call_for_retry() {
    straggler = false;
#ifndef BROKEN_RETRY_IN_SCOPE
    suspend();
#endif
    atomic { waits = true; has_ticket = true };
    await_request();
    atomic { depth[me] = 1; buffered[me] = true };
#ifdef BROKEN_RETRY_NO_REARM
    touch_heap()
#endif
}

/* `nested` stands for a depth above one. */
inline enter(nested) {
    if :: !nested -> atomic { depth[me] = 1; buffered[me] = true } :: else fi;
    if
    :: span[me]
    :: else ->
       if :: !nested && me == 0 && straggler -> call_for_retry() :: else fi;
       do
       :: if :: me == 0 && straggler :: else -> span[me] = true fi;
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

inline plain_lock() {
    wants_mutex[me] = true;
    atomic { lock(); wants_mutex[me] = false }
}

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
       :: true -> plain_lock();
          if :: true -> safepoint() :: me == 0 -> nap() fi;
          touch_heap(); mutex_owner = NOBODY
       :: wisp_lock(); touch_heap(); safepoint(); mutex_owner = NOBODY
       fi;
       touch_heap();
       leave()
    :: break
    od
}

/* Between two stops: both hold the world's lock. */
inline look_for_scopes() {
    for (i : 0 .. THREADS - 1) {
        atomic {
#ifndef BROKEN_LOOK_NO_FENCE
            was_open = was_open || span[i];
#endif
            span[i] = false
        }
    }
}

active proctype Collector() {
    bool late[THREADS];
    bool was_open; /* needs_fence, and then fast_path_was_open */
    bool patient;  /* the debt is so large that it waits for any thread that computes */
    byte attempts, i;
    do
    :: attempts == 2 -> break
    :: else ->
       attempts++;
       if :: true -> look_for_scopes() :: skip fi;
       if :: request = AT_POLLS :: request = ANYWHERE fi;
#ifndef BROKEN_NO_WAKE
       has_ticket = false;
#endif
       for (i : 0 .. THREADS - 1) {
           atomic { late[i] = true; was_open = was_open || span[i]; span[i] = false }
       }
#ifndef BROKEN_NO_MEMBARRIER
       if :: was_open -> buffered[0] = false; buffered[1] = false :: else fi;
#endif
       atomic { was_open = false; if :: patient = true :: patient = false fi };
       do
       :: atomic { late[0] && !SEEN_IN_SCOPE(0) -> late[0] = false }
       :: atomic { late[1] && !SEEN_IN_SCOPE(1) -> late[1] = false }
       :: request == AT_POLLS -> request = ANYWHERE
       :: !late[0] && !late[1] -> paused = true; paused = false; break
       :: waits && has_ticket && depth[0] > 0 -> assert(false)
#ifndef BROKEN_NEVER_GIVE_UP
       :: !patient && (late[0] || late[1]) -> break
#ifndef BROKEN_WAIT_FOR_SLEEPER
       :: (late[0] && SLEEPS_ON_MUTEX(0)) || (late[1] && SLEEPS_ON_MUTEX(1)) -> break
#endif
#endif
       od;
       atomic {
           straggler = straggler || late[0];
           late[0] = false; late[1] = false; patient = false
       };
       request = NONE
    od
}
