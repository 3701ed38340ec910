wisp_tests += \
    tests/assets/changes \
    tests/assets/classes \
    tests/assets/graph_cost \
    tests/assets/graph_model \
    tests/assets/loading \
    tests/assets/paths
wisp_test_scripts += tests/assets/plugin.sh
