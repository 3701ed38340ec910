wisp_tests += \
    tests/containers/array \
    tests/containers/array_sort \
    tests/containers/array_walk \
    tests/containers/buffer \
    tests/containers/casts \
    tests/containers/event \
    tests/containers/heaps \
    tests/containers/long_calls \
    tests/containers/scopes \
    tests/containers/shared \
    tests/containers/stale_words \
    tests/containers/string
