wisp_test_scripts += tests/ship.sh tests/docs.sh tests/headers.sh
