wisp_test_scripts += tests/headers.sh
EXTRA_DIST += tests/tap.sh
