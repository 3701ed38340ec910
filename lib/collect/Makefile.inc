libwisp_la_SOURCES += \
    lib/collect/background.c \
    lib/collect/collector.c \
    lib/collect/cycle.c \
    lib/collect/ephemeron.c \
    lib/collect/finalizer.c \
    lib/collect/inspect.c \
    lib/collect/mark.c \
    lib/collect/marker.c \
    lib/collect/pacer.c \
    lib/collect/phase.c \
    lib/collect/pressure.c \
    lib/collect/scan_ops.c \
    lib/collect/sweep.c \
    lib/collect/sweep_page.c \
    lib/collect/team.c
