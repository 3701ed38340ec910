# Seeing inside the heap. First the parts that the core calls.
wisp_headers += include/wisp/phase.h
libwisp_la_SOURCES += \
    lib/base/output.c \
    lib/reflect/edges.c \
    lib/heap/poison.c \
    lib/world/timeline.c \
    lib/collect/phase.c \
    lib/runtime/open_roots.c \
    lib/runtime/options.c \
    lib/runtime/verify.c \
    lib/runtime/verify_objects.c \
    lib/runtime/verify_pages.c

wisp_headers += include/wisp/census.h include/wisp/metrics.h include/wisp/snapshot.h \
    include/wisp/why.h
libwisp_la_SOURCES += \
    lib/inspect/census.c \
    lib/inspect/graph.c \
    lib/inspect/metrics.c \
    lib/inspect/names.c \
    lib/inspect/snapshot.c \
    lib/inspect/value_text.c \
    lib/inspect/why.c

wisp_tests += tests/inspect/explain tests/inspect/options tests/inspect/verify tests/inspect/watch
wisp_test_scripts += tests/inspect/tools.py
check_PROGRAMS += tests/inspect/subject
EXTRA_DIST += tests/inspect/read-snapshot.js
pkgdata_DATA = scripts/gdb/wisp-gdb.py
