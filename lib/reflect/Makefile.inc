libwisp_la_SOURCES += \
    lib/reflect/check.c \
    lib/reflect/describe.c \
    lib/reflect/edges.c \
    lib/reflect/element.c \
    lib/reflect/hooks.c \
    lib/reflect/intern.c \
    lib/reflect/layout.c \
    lib/reflect/lookup.c \
    lib/reflect/registry.c \
    lib/reflect/tracer.c
