wisp_tests += \
    tests/memory/backlog \
    tests/memory/distance \
    tests/memory/footprint \
    tests/memory/late \
    tests/memory/policy \
    tests/memory/room
