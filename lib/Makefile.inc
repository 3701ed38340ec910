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
