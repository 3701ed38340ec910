/* Weak get, weak of and kill, against the sweeper and the slot's next occupant.
 *
 *   get       wisp__weak_get (wisp/weak.h), wisp__weak_get_slow and resolves (runtime/object.c)
 *   weak_of   wisp__serial_assign (heap/serial.c)
 *   kill      wisp__serial_kill (heap/serial.c)
 *   Sweeper   clear_serials and sweep_each_slot (collect/sweep_page.c), end_sweep (collect/sweep.c)
 *
 * There is one slot. Its first object has a weak pointer, and the pause that has just ended either
 * marked it, missed it, or kept it for a finalizer. Threads then race over whatever lives there.
 * Memory is sequentially consistent here; the code orders mark and serial by release and acquire.
 *
 * Checked: a weak pointer gives its own object or NULL, and NULL once that is dead or killed; an
 * object has one weak pointer; one kill wins, and a tombstone outlasts the sweep.
 *
 * Each of these must fail:
 *   BROKEN_SERIAL_FIRST        the slow path loads the serial before the mark
 *   BROKEN_FREE_FIRST          the sweeper frees the slot before it clears the serial
 *   BROKEN_BOUND_KEPT          the pause leaves the inline path open
 *   BROKEN_EARLY_BOUND         a thread reopens it while the sweep runs
 *   BROKEN_STORE_SERIAL        weak of stores its serial without a CAS
 *   BROKEN_CLEAR_TOMBSTONE     the sweeper clears a doomed object's tombstone
 */

#define TOMBSTONE 255
#define FIRST_SERIAL 1
#define NULL 0

mtype = { FREE, OLD, LIVE, DOOMED };

mtype mark;
byte serial = FIRST_SERIAL;
byte counter = FIRST_SERIAL + 1;
bool sweeping = true;

/* What the checks know, and the code does not. */
byte occupant = 1;
bool first_is_dead;
bool usable;      /* threads hold the occupant strongly */
bool killed[3];
byte kills_won;
byte weak_of_occupant;

inline get(wanted) {
    if
    :: bound -> matched = (serial == wanted)
    :: else ->
#ifdef BROKEN_EARLY_BOUND
       bound = true;
#else
       bound = !sweeping;
#endif
#ifdef BROKEN_SERIAL_FIRST
       matched = (serial == wanted);
       matched = matched && mark == LIVE
#else
       matched = (mark == LIVE);
       matched = matched && serial == wanted
#endif
    fi
}

proctype Reader() {
#ifdef BROKEN_BOUND_KEPT
    bool bound = true;
#else
    bool bound = false;
#endif
    bool matched, was_null, was_killed;
    byte gets;
    for (gets : 1 .. 2) {
        was_killed = killed[1];
        get(FIRST_SERIAL);
        assert(!matched || (!first_is_dead && !was_killed && !was_null));
        assert(matched || first_is_dead || serial == TOMBSTONE);
        was_null = !matched
    }
}

inline weak_of() {
    found = serial;
    if
    :: found == 0 ->
       atomic { drawn = counter; counter++ }
#ifdef BROKEN_STORE_SERIAL
       serial = drawn; found = drawn
#else
       atomic { if :: serial == 0 -> serial = drawn :: else fi; found = serial }
#endif
    :: else
    fi
}

inline kill() {
    atomic { found = serial; serial = TOMBSTONE }
    if :: found != TOMBSTONE -> kills_won++; assert(kills_won == 1) :: else fi;
    killed[occupant] = true
}

proctype Holder() {
    byte found, drawn;
    bool was_killed;
end:
    usable;
    was_killed = killed[occupant];
    weak_of();
    atomic {
        assert(!was_killed || found == TOMBSTONE);
        assert(found != FIRST_SERIAL || !first_is_dead);
        if
        :: found != TOMBSTONE ->
           assert(weak_of_occupant == 0 || weak_of_occupant == found);
           weak_of_occupant = found
        :: else
        fi
    }
    if :: kill() :: skip fi
}

proctype Sweeper() {
    if
    :: mark == OLD ->
#ifdef BROKEN_FREE_FIRST
       mark = FREE; serial = 0
#else
       serial = 0; mark = FREE
#endif
    :: mark == DOOMED ->
#ifdef BROKEN_CLEAR_TOMBSTONE
       serial = 0;
#else
       if :: serial != TOMBSTONE -> serial = 0 :: else fi;
#endif
       mark = LIVE
    :: else
    fi;
    sweeping = false;
    if :: occupant == 1 && mark == LIVE -> usable = true /* its finalizer may revive it */ :: else fi
}

proctype Allocator() {
end:
    mark == FREE;
    atomic { occupant = 2; kills_won = 0 }
    mark = LIVE;
    usable = true
}

init {
    atomic {
        if
        :: mark = LIVE; usable = true
        :: mark = OLD; first_is_dead = true
        :: mark = DOOMED; first_is_dead = true
        fi;
        if :: serial = TOMBSTONE; killed[1] = true; kills_won = 1 :: skip fi;
        run Reader(); run Holder(); run Holder(); run Sweeper(); run Allocator()
    }
}
