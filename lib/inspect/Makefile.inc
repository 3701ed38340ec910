libwisp_la_SOURCES += \
    lib/inspect/census.c \
    lib/inspect/field_path.c \
    lib/inspect/frontier.c \
    lib/inspect/graph.c \
    lib/inspect/keepers.c \
    lib/inspect/metrics.c \
    lib/inspect/names.c \
    lib/inspect/parts.c \
    lib/inspect/search.c \
    lib/inspect/snapshot.c \
    lib/inspect/table.c \
    lib/inspect/value.c \
    lib/inspect/value_text.c \
    lib/inspect/visit.c \
    lib/inspect/why.c
