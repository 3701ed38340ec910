# The core.
wisp_headers += \
    include/wisp/abi.h \
    include/wisp/atomic.h \
    include/wisp/base.h \
    include/wisp/config.h \
    include/wisp/field.h \
    include/wisp/heap.h \
    include/wisp/lock.h \
    include/wisp/object.h \
    include/wisp/root.h \
    include/wisp/stats.h \
    include/wisp/thread.h \
    include/wisp/trace.h \
    include/wisp/type.h \
    include/wisp/weak.h

libwisp_la_SOURCES += \
    lib/base/fork.c \
    lib/base/limits.c \
    lib/base/object_lock.c \
    lib/base/offheap.c \
    lib/base/os.c \
    lib/base/report.c \
    lib/base/stack.c \
    lib/base/testing.c \
    lib/base/text.c \
    lib/base/worker.c \
    lib/reflect/check.c \
    lib/reflect/hooks.c \
    lib/reflect/layout.c \
    lib/reflect/tracer.c \
    lib/heap/cursor.c \
    lib/heap/marks.c \
    lib/heap/pages.c \
    lib/heap/pool.c \
    lib/heap/scavenge.c \
    lib/heap/serial.c \
    lib/heap/space.c \
    lib/world/attach.c \
    lib/world/blocking.c \
    lib/world/lock.c \
    lib/world/roots.c \
    lib/world/scan.c \
    lib/world/scope.c \
    lib/world/sources.c \
    lib/world/stop.c \
    lib/world/suspend.c \
    lib/collect/background.c \
    lib/collect/collector.c \
    lib/collect/cycle.c \
    lib/collect/ephemeron.c \
    lib/collect/finalizer.c \
    lib/collect/inspect.c \
    lib/collect/mark.c \
    lib/collect/marker.c \
    lib/collect/pacer.c \
    lib/collect/pressure.c \
    lib/collect/sweep.c \
    lib/collect/sweep_page.c \
    lib/collect/team.c \
    lib/runtime/alloc.c \
    lib/runtime/collect.c \
    lib/runtime/config.c \
    lib/runtime/fork.c \
    lib/runtime/heap.c \
    lib/runtime/object.c \
    lib/runtime/root.c
