wisp_tests += tests/inspect/explain tests/inspect/globals tests/inspect/holders \
    tests/inspect/options tests/inspect/verify tests/inspect/watch
wisp_test_scripts += tests/inspect/tools.py
check_PROGRAMS += tests/inspect/subject
EXTRA_DIST += tests/inspect/read-snapshot.js
