# Seeing inside the heap. First the parts that the core calls.
libwisp_la_SOURCES += \
    lib/reflect/edges.c \
    lib/heap/poison.c \
    lib/runtime/options.c \
    lib/runtime/verify.c \
    lib/runtime/verify_objects.c \
    lib/runtime/verify_pages.c

wisp_tests += tests/inspect/options tests/inspect/verify
