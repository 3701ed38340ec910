/* Heap snapshots in V8's .heapsnapshot format, for Chrome DevTools. */
#ifndef WISP_SNAPSHOT_H
#define WISP_SNAPSHOT_H

#include <wisp/base.h>

WISP__BEGIN

/* A flag: include the values of listed fields, which may be secrets. Each is cut at 256 bytes. */
#define WISP_SNAPSHOT_VALUES 1U

/* Collects, and streams the live objects and their references to the file, which it creates for its
 * owner alone, or overwrites, keeping its mode. The threads stay stopped until all is written.
 * Works in or out of a scope; may park and block. Fails with the error of opening or writing the
 * file, which is then incomplete; with ENOMEM, EINVAL for a NULL path or an unknown flag, or as
 * wisp_collect. An old file is untouched unless writing has begun. */
WISP__API int wisp_snapshot_write(wisp_thread *t, const char *path, unsigned flags);

WISP__END

#endif
