/* The write barrier, and the end of a concurrent mark.
 *
 *   Thread  WISP_STORE (wisp/atomic.h), shade (collect/barrier.c), note_store (runtime/root.c),
 *           wisp__colour_of_new (heap/marks.h), take_out_of_world (world/attach.c)
 *   Marker  wisp__mark_beside, trace_in_pause and trace_briefly (collect/mark.c)
 *
 * Each object has one field. Objects 1 and 2 are guarded, 3 is unguarded, and 4 is not yet allocated
 * and may be of either kind. At the start a handle holds 1, and 1, 3 and 2 form a chain. A thread has
 * two locals, which stand for root sources too. It may load, store, allocate, detach, and take any
 * object from a weak pointer. Sets of objects are bit masks. A pause is one atomic step, and can
 * come only while the thread is at a safepoint. A pause may run out of budget.
 *
 * Checked: when the tracing ends, no marked object, handle or local points to an unmarked one.
 *
 * Each of these must fail:
 *   BROKEN_NO_BARRIER           a store to a guarded field marks nothing
 *   BROKEN_NO_HANDLE_BARRIER    a store to a handle marks nothing
 *   BROKEN_CHANGES_UNREAD       a pause skips a handle that was given an unguarded object
 *   BROKEN_NOT_QUEUED           the barrier marks, but leaves nothing to scan
 *   BROKEN_SAFEPOINT_IN_BARRIER a pause can come between a store and its barrier
 *   BROKEN_BUFFER_LEFT          a pause does not take the thread's buffer
 *   BROKEN_DETACH_DROPS         detaching throws the buffer away
 *   BROKEN_STACKS_ONCE          only the first pause reads the stacks
 *   BROKEN_UNGUARDED_ONCE       an unguarded object is read in one pause only
 *   BROKEN_UNGUARDED_BORN_MARKED a new unguarded object is born marked, and so never read
 *   BROKEN_ENDS_OVER_BUDGET     a pause that runs out of budget ends the tracing
 */

#define BIT(i) (1 << (i))
#define IS_MARKED(i) ((i) == 0 || (marked & BIT(i)))
#define IS_SOUND(i) (!(marked & BIT(i)) || IS_MARKED(field[i]))
#define MOVES 4

byte field[5] = {0, 3, 0, 2, 0};
byte handle = 1, local_a, local_b;
byte unguarded = BIT(3), allocated = BIT(1) | BIT(2) | BIT(3);
byte marked, queued, buffer, listed, unread;
bool tracing, ended, handle_changed, at_safepoint = true;

inline pick(set, item) {
    if
    :: set & BIT(1) -> item = 1
    :: set & BIT(2) -> item = 2
    :: set & BIT(3) -> item = 3
    :: set & BIT(4) -> item = 4
    fi
}

inline visit(obj) {
    if
    :: !IS_MARKED(obj) -> marked = marked | BIT(obj); queued = queued | BIT(obj)
    :: else
    fi
}

/* Gives the field in `seen`, or lists the object for the pauses. */
inline scan_one() {
    pick(queued, next);
    queued = queued & ~BIT(next);
    if
    :: unguarded & BIT(next) -> listed = listed | BIT(next); unread = unread | BIT(next)
    :: else -> seen = field[next]
    fi;
    next = 0
}

inline barrier() {
#ifdef BROKEN_SAFEPOINT_IN_BARRIER
    at_safepoint = true;
    at_safepoint = false;
#endif
    atomic {
        if
        :: tracing && !IS_MARKED(stored) -> marked = marked | BIT(stored)
        :: else -> stored = 0
        fi
    };
#ifndef BROKEN_NOT_QUEUED
    buffer = (buffer | BIT(stored)) & ~1;
#endif
    stored = 0
}

active proctype Thread() {
    byte stored, moves;
end:
    do
    :: atomic { !ended && moves < MOVES -> moves++; at_safepoint = false };
        if
        :: atomic { pick(allocated, local_a) }
        :: atomic { local_a != 0 -> local_b = local_a; local_a = field[local_a] }
        :: atomic { pick(allocated, local_b) }
        :: atomic {
            !(allocated & BIT(4)) ->
            allocated = allocated | BIT(4);
            local_b = 4;
            if
            :: marked = marked | (tracing -> BIT(4) : 0)
            :: unguarded = unguarded | BIT(4);
#ifdef BROKEN_UNGUARDED_BORN_MARKED
                marked = marked | (tracing -> BIT(4) : 0)
#endif
            fi
        }
        :: atomic { unguarded & BIT(local_b) -> field[local_b] = local_a; local_a = 0 }
        :: atomic {
            local_b != 0 && !(unguarded & BIT(local_b)) ->
            field[local_b] = local_a; stored = local_a; local_a = 0
        };
#ifndef BROKEN_NO_BARRIER
            barrier()
#endif
        :: atomic { handle = local_a; stored = local_a; local_a = 0 };
#ifndef BROKEN_NO_HANDLE_BARRIER
            if
            :: unguarded & BIT(stored) -> handle_changed = !IS_MARKED(stored) || handle_changed; stored = 0
            :: else -> barrier()
            fi
#endif
        :: atomic {
#ifndef BROKEN_DETACH_DROPS
            queued = queued | buffer;
#endif
            buffer = 0; local_a = 0; local_b = 0
        }
        fi;
        at_safepoint = true
    od
}

active proctype Marker() {
    byte next, seen;
    bool over_budget;
    atomic { at_safepoint -> tracing = true; handle_changed = false; visit(local_a); visit(local_b) };
    seen = handle;
    do
    :: atomic { seen != 0 -> visit(seen); seen = 0 }
    :: atomic { seen == 0 && queued != 0 -> scan_one() }
    :: atomic {
        seen == 0 && queued == 0 && at_safepoint ->
#ifndef BROKEN_BUFFER_LEFT
        queued = buffer; buffer = 0;
#endif
#ifndef BROKEN_STACKS_ONCE
        visit(local_a); visit(local_b);
#endif
#ifndef BROKEN_CHANGES_UNREAD
        if
        :: handle_changed -> visit(handle); handle_changed = false
        :: else
        fi;
#endif
#ifndef BROKEN_UNGUARDED_ONCE
        unread = listed;
#endif
        over_budget = false;
        do
        :: unread != 0 ->
            pick(unread, next);
            unread = unread & ~BIT(next);
            visit(field[next]);
            next = 0
        :: unread == 0 && queued != 0 -> scan_one(); visit(seen); seen = 0
        :: unread == 0 && queued != 0 -> over_budget = true; break
        :: unread == 0 && queued == 0 -> break
        od;
#ifdef BROKEN_ENDS_OVER_BUDGET
        over_budget = false;
#endif
        if
        :: over_budget
        :: else ->
            assert(IS_MARKED(handle) && IS_MARKED(local_a) && IS_MARKED(local_b));
            assert(IS_SOUND(1) && IS_SOUND(2) && IS_SOUND(3) && IS_SOUND(4));
            ended = true;
            break
        fi
    }
    od
}
