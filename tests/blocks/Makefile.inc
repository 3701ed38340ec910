wisp_tests += \
    tests/blocks/interior \
    tests/blocks/quarantine \
    tests/blocks/untyped
