# Tests of concurrent marking.
wisp_tests += \
    tests/concurrent/declarations \
    tests/concurrent/ending \
    tests/concurrent/moves \
    tests/concurrent/rules \
    tests/concurrent/stores \
    tests/concurrent/weak_reads
wisp_tests += tests/concurrent/library
