# Introspection. The parts that need a heap are in lib/inspect.
wisp_headers += include/wisp/reflect.h include/wisp/value.h
libwisp_la_SOURCES += \
    lib/reflect/describe.c \
    lib/reflect/element.c \
    lib/reflect/intern.c \
    lib/reflect/lookup.c \
    lib/reflect/registry.c \
    lib/inspect/field_path.c \
    lib/inspect/value.c \
    lib/inspect/visit.c
