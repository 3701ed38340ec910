EXTRA_DIST += tests/json/corpus tests/json/released.txt

if HAVE_YAJL
check_LIBRARIES += libwisp-json-testing.a
libwisp_json_testing_a_SOURCES = $(json_sources)
libwisp_json_testing_a_CPPFLAGS = $(AM_CPPFLAGS) -DWISP_TESTING $(YAJL_CFLAGS)
json_test_libs = libwisp-json-testing.a $(LDADD) $(YAJL_LIBS)

wisp_tests += tests/json/files tests/json/graphs tests/json/reading tests/json/replay_graph \
    tests/json/long_calls tests/json/option_sizes tests/json/replay_path tests/json/guarded \
    tests/json/locales tests/json/memory tests/json/released tests/json/transient
wisp_test_scripts += tests/json/service.sh
tests_json_files_LDADD = $(json_test_libs)
tests_json_graphs_LDADD = $(json_test_libs)
tests_json_guarded_LDADD = $(json_test_libs)
tests_json_locales_LDADD = $(json_test_libs)
tests_json_memory_LDADD = $(json_test_libs)
tests_json_released_LDADD = $(json_test_libs)
tests_json_transient_LDADD = $(json_test_libs)
tests_json_long_calls_LDADD = $(json_test_libs)
tests_json_option_sizes_LDADD = $(json_test_libs)
tests_json_reading_LDADD = $(json_test_libs)
tests_json_replay_graph_SOURCES = tests/json/fuzz_graph.c tests/json/replay.c
tests_json_replay_graph_LDADD = $(json_test_libs)
tests_json_replay_path_SOURCES = tests/json/fuzz_path.c tests/json/replay.c
tests_json_replay_path_LDADD = $(json_test_libs)
endif
