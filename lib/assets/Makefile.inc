libwisp_la_SOURCES += \
    lib/assets/assets.c \
    lib/assets/completions.c \
    lib/assets/entry.c \
    lib/assets/forest.c \
    lib/assets/forest.h \
    lib/assets/graph.c \
    lib/assets/group.c \
    lib/assets/mount.c \
    lib/assets/path.c \
    lib/assets/plugin.c \
    lib/assets/pool.c \
    lib/assets/publish.c \
    lib/assets/request.c \
    lib/assets/run.c \
    lib/assets/schedule.c \
    lib/assets/soft.c \
    lib/assets/soft_class.c \
    lib/assets/wait.c
