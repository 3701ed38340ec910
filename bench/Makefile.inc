# wisp-bench. bench/bench.h says how to add a benchmark.

# Each of these is compiled once for every memory manager: see bench/memory/memory.h.
bench_for_allocators = \
    bench/work/alloc.c \
    bench/work/trees.c \
    bench/work/gcbench.c \
    bench/work/cache.c
bench_for_collectors = \
    bench/work/collect.c \
    bench/work/layouts.c \
    bench/work/pause_busy.c

# The benchmarks, in the order in which they run.
bench_work = \
    bench/work/get.c \
    bench/work/get_raw.c \
    bench/work/get_table.c \
    bench/work/get_base.c \
    bench/work/array.c \
    bench/work/scope.c \
    bench/work/emit.c bench/work/soft.c \
    $(bench_for_allocators) \
    bench/work/finalize.c \
    bench/work/holes.c \
    $(bench_for_collectors) \
    bench/work/pause_weak.c \
    bench/work/lru.c \
    bench/work/pause_kinds.c \
    bench/work/trees_guarded.c \
    bench/work/map.c \
    bench/work/dependencies.c \
    bench/work/inspect.c \
    bench/work/stall.c

bench_harness = bench/harness/job.c bench/harness/measure.c bench/harness/registry.c
bench_cppflags = $(AM_CPPFLAGS) -I$(srcdir)
bench_peerdir = $(pkglibexecdir)
bench_peer_PROGRAMS =
bench_peer_SCRIPTS =
bench_peer_DATA =
bench_go = bench/peers/go/main.go bench/peers/go/lru.go
EXTRA_DIST += bench/peers/Peer.java $(bench_go) bench/peers/java.sh

if BUILD_BENCH
bin_PROGRAMS += bench/wisp-bench
bench_wisp_bench_SOURCES = $(bench_harness) $(bench_work) \
    bench/driver/json.c \
    bench/driver/machine.c \
    bench/driver/main.c \
    bench/driver/process.c \
    bench/driver/summary.c \
    bench/driver/table.c
bench_wisp_bench_CPPFLAGS = $(bench_cppflags) -DBENCH_PEER_DIR='"$(bench_peerdir)"' \
    -DBENCH_INSTALLED_AS='"$(bindir)/wisp-bench"' -DBENCH_COMPILER='"$(BENCH_COMPILER)"'
bench_wisp_bench_LDADD = libwisp.la $(CK_LIBS)
wisp_test_scripts += bench/smoke.py
if HAVE_YAJL
if HAVE_JANSSON
bench_wisp_bench_SOURCES += bench/work/json.c
bench_wisp_bench_CPPFLAGS += $(JANSSON_CFLAGS)
bench_wisp_bench_LDADD += libwisp-json.la $(JANSSON_LIBS)
endif
endif
endif

# Each peer is a program named wisp-bench-PEER, linked with its own library and no other.
if BUILD_BENCH_PEERS
noinst_LTLIBRARIES += bench/libpeer.la
bench_libpeer_la_SOURCES = $(bench_harness) bench/peers/main.c
bench_libpeer_la_CPPFLAGS = $(bench_cppflags)
bench_libpeer_la_LDFLAGS = -static
bench_libpeer_la_LIBADD = -ldl

if HAVE_JEMALLOC
bench_peer_PROGRAMS += bench/peers/wisp-bench-jemalloc
bench_peers_wisp_bench_jemalloc_SOURCES = $(bench_for_allocators)
bench_peers_wisp_bench_jemalloc_CPPFLAGS = $(bench_cppflags) $(JEMALLOC_CFLAGS) \
    -DBENCH_MEMORY='"bench/memory/jemalloc.h"'
bench_peers_wisp_bench_jemalloc_LDADD = bench/libpeer.la $(JEMALLOC_LIBS)
endif

if HAVE_MIMALLOC
bench_peer_PROGRAMS += bench/peers/wisp-bench-mimalloc
bench_peers_wisp_bench_mimalloc_SOURCES = $(bench_for_allocators)
bench_peers_wisp_bench_mimalloc_CPPFLAGS = $(bench_cppflags) $(MIMALLOC_CFLAGS) \
    -DBENCH_MEMORY='"bench/memory/mimalloc.h"'
bench_peers_wisp_bench_mimalloc_LDADD = bench/libpeer.la $(MIMALLOC_LIBS)
endif

if HAVE_BDWGC
bench_peer_PROGRAMS += bench/peers/wisp-bench-bdwgc
bench_peers_wisp_bench_bdwgc_SOURCES = $(bench_for_allocators) $(bench_for_collectors) \
    bench/peers/bdwgc_links.c
bench_peers_wisp_bench_bdwgc_CPPFLAGS = $(bench_cppflags) $(BDWGC_CFLAGS) \
    -DBENCH_MEMORY='"bench/memory/bdwgc.h"'
bench_peers_wisp_bench_bdwgc_LDADD = bench/libpeer.la $(BDWGC_LIBS)
endif

if HAVE_CXX
bench_peer_PROGRAMS += bench/peers/wisp-bench-weak_ptr
bench_peers_wisp_bench_weak_ptr_SOURCES = bench/peers/weak_ptr.cc bench/peers/make_shared.cc
bench_peers_wisp_bench_weak_ptr_CPPFLAGS = $(bench_cppflags)
bench_peers_wisp_bench_weak_ptr_LDADD = bench/libpeer.la
endif

if HAVE_GLIB
bench_peer_PROGRAMS += bench/peers/wisp-bench-gweakref
bench_peers_wisp_bench_gweakref_SOURCES = bench/peers/gweakref.c
bench_peers_wisp_bench_gweakref_CPPFLAGS = $(bench_cppflags) $(GLIB_CFLAGS)
bench_peers_wisp_bench_gweakref_LDADD = bench/libpeer.la $(GLIB_LIBS)

bench_peer_PROGRAMS += bench/peers/wisp-bench-glib
bench_peers_wisp_bench_glib_SOURCES = bench/peers/glib_map.c
bench_peers_wisp_bench_glib_CPPFLAGS = $(bench_cppflags) $(GLIB_CFLAGS)
bench_peers_wisp_bench_glib_LDADD = bench/libpeer.la $(GLIB_LIBS)
endif

if HAVE_URCU
bench_peer_PROGRAMS += bench/peers/wisp-bench-urcu
bench_peers_wisp_bench_urcu_SOURCES = bench/peers/urcu.c bench/peers/urcu_map.c
bench_peers_wisp_bench_urcu_CPPFLAGS = $(bench_cppflags) $(URCU_CFLAGS) \
    -DBENCH_URCU_VERSION='"$(BENCH_URCU_VERSION)"'
bench_peers_wisp_bench_urcu_LDADD = bench/libpeer.la $(URCU_LIBS)
endif

if HAVE_GO
bench_peer_SCRIPTS += bench/peers/wisp-bench-go
bench/peers/wisp-bench-go: $(bench_go)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && CGO_ENABLED=0 GOTOOLCHAIN=local $(GO) build -o $@ $^
endif

if HAVE_JAVA
bench_peer_SCRIPTS += bench/peers/wisp-bench-java
bench_peer_DATA += bench/peers/wisp-bench-java.jar
bench/peers/wisp-bench-java: bench/peers/java.sh bench/peers/wisp-bench-java.jar
	$(AM_V_GEN)cp $< $@
bench/peers/wisp-bench-java.jar: bench/peers/Peer.java
	$(AM_V_GEN)$(MKDIR_P) $@.classes && $(JAVAC) -Xlint:all -d $@.classes $< && \
	    $(JAR) cf $@ -C $@.classes . && rm -r $@.classes
endif
endif

CLEANFILES += $(bench_peer_SCRIPTS) $(bench_peer_DATA)

.PHONY: benchmarks
benchmarks: bench/wisp-bench $(bench_peer_PROGRAMS) $(bench_peer_SCRIPTS)
