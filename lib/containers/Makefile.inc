# Maps.
wisp_headers += include/wisp/ephemeron_map.h include/wisp/map.h
libwisp_la_SOURCES += \
    lib/containers/ephemeron_map.c \
    lib/containers/map.c \
    lib/containers/map_growth.c \
    lib/containers/map_purge.c \
    lib/containers/map_read.c \
    lib/containers/map_segment.c \
    lib/containers/map_visit.c \
    lib/containers/map_write.c
wisp_tests += tests/ephemeron_map tests/map tests/map_model tests/map_threads tests/map_weak \
    tests/siphash

wisp_headers += include/wisp/array.h include/wisp/buffer.h include/wisp/string.h
libwisp_la_SOURCES += \
    lib/containers/array.c \
    lib/containers/array_storage.c \
    lib/containers/buffer.c \
    lib/containers/string.c \
    lib/containers/target.c
