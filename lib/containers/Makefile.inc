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
