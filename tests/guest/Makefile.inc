wisp_tests += \
    tests/guest/last_thread \
    tests/guest/libc \
    tests/guest/offheap \
    tests/guest/old_files
wisp_test_scripts += tests/guest/linking.sh

if HAVE_YAJL
wisp_tests += tests/guest/rights tests/guest/system_calls
tests_guest_rights_LDADD = $(json_test_libs)
tests_guest_system_calls_LDADD = $(json_test_libs)
endif
