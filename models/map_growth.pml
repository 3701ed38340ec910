/* Growth of the concurrent map: invariants 1, 4 and 6 of lib/containers/map_layout.h.
 *
 *   get           wisp_map_get (map_read.c) and wisp__map_view_of (map_layout.h)
 *   put           apply (map_write.c)
 *   lock_segment, rebuild, deepen_directory, publish    their namesakes in map_growth.c
 *
 * There are two keys, 0 and 1, each its own one-bit hash. One writer splits the first segment and
 * another replaces whichever segment has key 1; both then store. A third thread gets or puts. The
 * splitter may vanish between any two steps, as in a child of fork; its locks then count as free.
 *
 * Checked: a get gives a value that its key had during the call, no store is lost, and nobody waits
 * for ever. Memory is sequentially consistent here; the code publishes with release and acquire.
 *
 * Each of these must fail:
 *   BROKEN_WRITE_TO_RETIRED     a writer does not check that its segment is still current
 *   BROKEN_RETIRE_BEFORE_COPY   the successors are named before they are filled
 *   BROKEN_NO_DIRECTORY_LOCK    an entry can change while the directory is being doubled
 *   BROKEN_PUBLISH_BLINDLY      a late helper overwrites entries that have moved on
 *   BROKEN_NO_HELP              a writer waits for the directory instead of finishing the update
 */

#define FREE 0
#define SPLITTER 1
#define REPLACER 2
#define VISITOR 3
#define NONE 0
#define FIRST 1 /* segment; 2 and 3 come from the split, and 4 from the replacement */

typedef Segment {
    byte lock;
    byte depth;
    byte lower;
    byte upper;
    byte value[2]
}

Segment segment[5];
byte directory;  /* its depth too: directory 0 is entry[0], and directory 1 is entry[1..2] */
byte entry[3];
byte table_lock;
byte stored[2];  /* how many stores each key has had; a store writes the new number */
bool vanished;
byte finished;

#define ENTRY_OF(dir, key) ((dir) + (dir) * (key))

inline acquire(word) {
    atomic { word == FREE || (vanished && word == SPLITTER) -> word = me }
}

inline lock_table() {
#ifdef BROKEN_NO_DIRECTORY_LOCK
    skip
#else
    acquire(table_lock)
#endif
}

inline view_of(key) {
    dir = directory;
    atomic { seg = entry[ENTRY_OF(dir, key)]; dir = 0 }
}

inline publish_entry(index, successor) {
    if
#ifdef BROKEN_PUBLISH_BLINDLY
    :: entry[index] = successor
#else
    :: entry[index] == seg -> entry[index] = successor
    :: else
#endif
    fi
}

inline publish(key) {
    lock_table();
    if
    :: directory == 0 -> publish_entry(0, segment[seg].upper)
    :: directory == 1 && segment[seg].depth == 1 -> publish_entry(1 + key, segment[seg].upper)
    :: else -> publish_entry(1, segment[seg].lower); publish_entry(2, segment[seg].upper)
    fi;
    table_lock = FREE
}

inline lock_segment(key) {
    do
    :: view_of(key);
       acquire(segment[seg].lock);
       if
#ifdef BROKEN_WRITE_TO_RETIRED
       :: break
#else
       :: segment[seg].lower == NONE -> break
       :: else ->
          segment[seg].lock = FREE;
#ifdef BROKEN_NO_HELP
          entry[ENTRY_OF(directory, key)] != seg
#else
          publish(key)
#endif
#endif
       fi
    od
}

inline deepen_directory() {
    lock_table();
    entry[1] = entry[0];
    entry[2] = entry[0];
    directory = 1;
    table_lock = FREE
}

inline retire(low, high) {
    segment[seg].upper = high;
    segment[seg].lower = low
}

inline rebuild(key, low, high) {
    lock_segment(key);
    segment[seg].lock = FREE;
    if
    :: low != high -> deepen_directory(); segment[low].depth = 1; segment[high].depth = 1
    :: else -> segment[low].depth = segment[seg].depth
    fi;
    acquire(segment[seg].lock);
    if
    :: segment[seg].lower != NONE
    :: else ->
#ifdef BROKEN_RETIRE_BEFORE_COPY
       retire(low, high);
#endif
       segment[low].value[0] = segment[seg].value[0];
       segment[high].value[1] = segment[seg].value[1];
       retire(low, high);
       publish(key);
       retire(seg, seg) /* it forgets its successors */
    fi;
    segment[seg].lock = FREE
}

inline put(key) {
    lock_segment(key);
    atomic {
        assert(segment[seg].value[key] == stored[key]);
        stored[key]++;
        segment[seg].value[key] = stored[key]
    };
    segment[seg].lock = FREE
}

inline get(key) {
    oldest = stored[key];
    view_of(key);
    atomic { assert(segment[seg].value[key] >= oldest); seg = 0; oldest = 0 }
}

proctype Splitter() {
    byte me = SPLITTER, dir, seg;
    { rebuild(0, 2, 3); put(0); put(1) } unless { vanished };
    finished++
}

proctype Replacer() {
    byte me = REPLACER, dir, seg;
    rebuild(1, 4, 4);
    put(0);
    put(1);
    finished++
}

proctype Fork() {
    if
    :: vanished = true
    :: skip
    fi
}

proctype Visitor() {
    byte me = VISITOR, dir, seg, oldest;
    if
    :: get(0)
    :: get(1)
    :: put(0)
    fi;
    finished++
}

init {
    atomic { entry[0] = FIRST; run Splitter(); run Replacer(); run Fork(); run Visitor() };
    finished == 3;
    assert(segment[entry[ENTRY_OF(directory, 0)]].value[0] == stored[0]);
    assert(segment[entry[ENTRY_OF(directory, 1)]].value[1] == stored[1])
}
