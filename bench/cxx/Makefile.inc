if BUILD_BENCH
if BUILD_BENCH_PEERS
if HAVE_CXX
bench_wisp_bench_SOURCES += bench/cxx/rows.c
# wisp-bench looks among the peers for the program that does a work which it lacks itself.
bench_peer_PROGRAMS += bench/peers/wisp-bench-wisp
bench_peers_wisp_bench_wisp_SOURCES = bench/cxx/layer.cpp
bench_peers_wisp_bench_wisp_CPPFLAGS = $(bench_cppflags)
bench_peers_wisp_bench_wisp_LDADD = bench/libpeer.la libwisp.la
endif
endif
endif
