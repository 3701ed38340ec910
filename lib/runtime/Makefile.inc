libwisp_la_SOURCES += \
    lib/runtime/alloc.c \
    lib/runtime/block.c \
    lib/runtime/collect.c \
    lib/runtime/config.c \
    lib/runtime/cxx.c \
    lib/runtime/extension.c \
    lib/runtime/fork.c \
    lib/runtime/heap.c \
    lib/runtime/object.c \
    lib/runtime/open_roots.c \
    lib/runtime/options.c \
    lib/runtime/room.c \
    lib/runtime/root.c \
    lib/runtime/take.c \
    lib/runtime/verify.c \
    lib/runtime/verify_globals.c \
    lib/runtime/verify_modules.c \
    lib/runtime/verify_objects.c \
    lib/runtime/verify_pages.c
