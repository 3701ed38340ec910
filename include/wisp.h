/* wisp: a garbage collector for multithreaded C servers. Include this header alone.
 *
 * Failure: a pointer result is NULL with errno set; an int result is 0 or an errno value.
 * Misuse prints one line that names the call and the thread, then aborts.
 *
 * Each function's comment uses three terms:
 *   "Needs a scope"  call it between wisp_enter and wisp_leave. Anywhere else it is misuse, and
 *                    aborts. Where the comment adds "unchecked", the call may go ahead instead, and
 *                    what it reads or gives can be freed at any moment. A call that "needs no
 *                    scope", or "works in or out of a scope", can be made in either place, as long
 *                    as the objects that it is given are kept alive.
 *   "May park"       a collection can run during the call.
 *   "May block"      it can wait for another thread, other than at the first use of a type, when
 *                    any call may briefly take a lock. Parking is such a wait.
 * Names that start with wisp__ or WISP__ are private. */
#ifndef WISP_H
#define WISP_H

#include <wisp/array.h>
#include <wisp/atomic.h>
#include <wisp/base.h>
#include <wisp/block.h>
#include <wisp/buffer.h>
#include <wisp/cast.h>
#include <wisp/census.h>
#include <wisp/compiler.h>
#include <wisp/config.h>
#include <wisp/ephemeron_map.h>
#include <wisp/event.h>
#include <wisp/field.h>
#include <wisp/heap.h>
#include <wisp/loader.h>
#include <wisp/lock.h>
#include <wisp/map.h>
#include <wisp/metrics.h>
#include <wisp/object.h>
#include <wisp/path.h>
#include <wisp/phase.h>
#include <wisp/reflect.h>
#include <wisp/request.h>
#include <wisp/root.h>
#include <wisp/snapshot.h>
#include <wisp/soft.h>
#include <wisp/soft_class.h>
#include <wisp/stats.h>
#include <wisp/string.h>
#include <wisp/thread.h>
#include <wisp/trace.h>
#include <wisp/type.h>
#include <wisp/value.h>
#include <wisp/weak.h>
#include <wisp/why.h>

#endif
