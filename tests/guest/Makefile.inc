wisp_tests += \
    tests/guest/last_thread \
    tests/guest/offheap
