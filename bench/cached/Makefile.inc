# The load generator, which the tests of wisp-cached use too.
if HAVE_LIBEVENT
noinst_PROGRAMS += bench/cached/load
bench_cached_load_LDADD =
endif
