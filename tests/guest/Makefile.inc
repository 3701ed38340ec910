wisp_tests += tests/guest/offheap
