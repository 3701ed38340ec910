wisp_tests += \
    tests/memory/backlog \
    tests/memory/distance \
    tests/memory/footprint \
    tests/memory/late \
    tests/memory/page_runs \
    tests/memory/policy \
    tests/memory/room \
    tests/memory/slots
