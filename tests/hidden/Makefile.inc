wisp_test_scripts += tests/hidden/hunt.py tests/hidden/pragma.sh

# It loads the generated cases, which call back into it.
check_PROGRAMS += tests/hidden/runner
tests_hidden_runner_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
tests_hidden_runner_LDADD = libwisp.la
