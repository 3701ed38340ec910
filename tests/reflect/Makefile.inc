wisp_tests += \
    tests/reflect/inheritance \
    tests/reflect/introspection \
    tests/reflect/rare_fields \
    tests/reflect/runtimes \
    tests/reflect/tracing \
    tests/reflect/value
