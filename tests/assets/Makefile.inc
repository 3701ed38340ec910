wisp_tests += tests/assets/changes tests/assets/classes tests/assets/loading tests/assets/paths
wisp_test_scripts += tests/assets/plugin.sh
