/* Termination of the parallel mark.
 *
 *   drain       wisp__marker_drain, share and spill (collect/marker.c)
 *   take_batch  work_on_batch (collect/team.c)
 *   Helper      helper_main (collect/team.c)
 *   Lead        wisp__team_drain (collect/team.c), mark_to_fixpoint and rescan (collect/mark.c)
 *
 * Five objects: 0 refers to 1 and 2, both of those to 3, and 3 to 4. Sets of objects are bit masks.
 * Marks are loaded and stored in two steps, as in the code. At any point a marker may share an item
 * or, once, drop one for lack of memory. Each atomic block is a section under the team's lock.
 *
 * Checked: when the lead ends, every object is marked and no helper is at work; the lead is always
 * woken.
 *
 * Each of these must fail:
 *   BROKEN_IGNORE_BUSY     the lead ends as soon as nothing is shared
 *   BROKEN_BUSY_LATE       a helper counts itself busy only after it has taken its batch
 *   BROKEN_NO_LAST_WAKE    the last helper to finish does not wake the lead
 *   BROKEN_NO_RESCAN       dropped items are forgotten
 */

#define OBJECTS 5
#define ALL 31
#define BIT(i) (1 << (i))

byte children[OBJECTS];
byte marked, shared, dropped;
byte busy = 1;
byte sequence;
bool may_drop = true;
bool ended;

inline pick(set) {
    if
    :: set & 1 -> item = 0
    :: set & 2 -> item = 1
    :: set & 4 -> item = 2
    :: set & 8 -> item = 3
    :: set & 16 -> item = 4
    fi;
    set = set & ~BIT(item)
}

inline drain() {
    do
    :: stack == 0 -> break
    :: atomic { stack != 0 -> pick(stack); todo = children[item] }
       do
       :: todo == 0 -> break
       :: atomic { todo != 0 -> pick(todo); fresh = !(marked & BIT(item)) }
          atomic {
              assert(!ended);
              if :: fresh -> marked = marked | BIT(item); stack = stack | BIT(item) :: else fi;
              fresh = false; item = 0
          }
       od
    :: atomic { (stack & (stack - 1)) != 0 -> pick(stack); shared = shared | BIT(item); item = 0 }
       sequence++
    :: atomic {
           stack != 0 && may_drop -> may_drop = false; pick(stack); dropped = BIT(item); item = 0
       }
    od
}

inline take_batch() {
    pick(shared);
    stack = BIT(item);
    item = 0
}

proctype Helper() {
    byte stack, todo, item, ticket;
    bool fresh, last;
    do
    :: if
#ifdef BROKEN_BUSY_LATE
       :: atomic { shared != 0 -> take_batch() }
          busy++;
#else
       :: atomic { shared != 0 -> take_batch(); busy++ }
#endif
          drain();
          atomic { busy--; last = (busy == 0 && shared == 0) }
#ifndef BROKEN_NO_LAST_WAKE
          if :: last -> sequence++ :: else fi;
#endif
          last = false
       :: atomic { shared == 0 -> ticket = sequence }
end:      atomic { sequence != ticket -> ticket = 0 }
       fi
    od
}

proctype Lead() {
    byte stack = BIT(0), todo, item, ticket;
    bool fresh;
    do
    :: drain();
       busy--;
       do
       :: atomic { shared != 0 -> take_batch(); busy++ }
          drain();
          busy--
#ifdef BROKEN_IGNORE_BUSY
       :: atomic { shared == 0 -> busy++; break }
#else
       :: atomic { shared == 0 && busy == 0 -> busy++; break }
       :: atomic { shared == 0 && busy != 0 -> ticket = sequence }
          atomic { sequence != ticket -> ticket = 0 }
#endif
       od;
       if
#ifndef BROKEN_NO_RESCAN
       :: dropped != 0 -> stack = dropped; dropped = 0
#endif
       :: else -> break
       fi
    od;
    atomic { ended = true; assert(marked == ALL && busy == 1) }
}

init {
    atomic {
        children[0] = BIT(1) | BIT(2);
        children[1] = BIT(3);
        children[2] = BIT(3);
        children[3] = BIT(4);
        marked = BIT(0);
        run Lead(); run Helper(); run Helper()
    }
}
