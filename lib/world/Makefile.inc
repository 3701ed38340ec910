libwisp_la_SOURCES += \
    lib/world/attach.c \
    lib/world/blocking.c \
    lib/world/lock.c \
    lib/world/roots.c \
    lib/world/scan.c \
    lib/world/scope.c \
    lib/world/sources.c \
    lib/world/stop.c \
    lib/world/suspend.c \
    lib/world/timeline.c
