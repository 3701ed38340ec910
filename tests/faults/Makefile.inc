wisp_tests += \
    tests/faults/cpus \
    tests/faults/fork \
    tests/faults/fork_callbacks \
    tests/faults/hostile \
    tests/faults/mark_stack \
    tests/faults/memory \
    tests/faults/resources \
    tests/faults/slow_finalizers
