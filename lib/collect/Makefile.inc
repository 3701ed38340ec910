libwisp_la_SOURCES += \
    lib/collect/account.c \
    lib/collect/background.c \
    lib/collect/barrier.c \
    lib/collect/chores.c \
    lib/collect/collector.c \
    lib/collect/cycle.c \
    lib/collect/ephemeron.c \
    lib/collect/ephemeron_pages.c \
    lib/collect/finalizer.c \
    lib/collect/gears.c \
    lib/collect/inspect.c \
    lib/collect/mark.c \
    lib/collect/marker.c \
    lib/collect/pace.c \
    lib/collect/policy.c \
    lib/collect/pressure.c \
    lib/collect/reporter.c \
    lib/collect/request.c \
    lib/collect/role.c \
    lib/collect/root_set.c \
    lib/collect/scan_ops.c \
    lib/collect/sweep.c \
    lib/collect/sweep_page.c \
    lib/collect/team.c \
    lib/collect/unguarded.c
