wisp_test_scripts += abi/check.sh
EXTRA_DIST += abi/private.abignore abi/inline.c abi/libwisp.abi abi/libwisp-json.abi
