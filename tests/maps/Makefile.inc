wisp_tests += \
    tests/maps/ephemeron_map \
    tests/maps/map \
    tests/maps/map_model \
    tests/maps/map_shrink \
    tests/maps/map_threads \
    tests/maps/map_weak \
    tests/maps/siphash
