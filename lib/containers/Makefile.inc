libwisp_la_SOURCES += \
    lib/containers/array.c \
    lib/containers/array_read.c \
    lib/containers/array_sort.c \
    lib/containers/array_storage.c \
    lib/containers/array_write.c \
    lib/containers/buffer.c \
    lib/containers/ephemeron_map.c \
    lib/containers/map.c \
    lib/containers/map_growth.c \
    lib/containers/map_purge.c \
    lib/containers/map_read.c \
    lib/containers/map_segment.c \
    lib/containers/map_visit.c \
    lib/containers/map_write.c \
    lib/containers/string.c \
    lib/containers/target.c
