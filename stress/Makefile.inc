# wisp-stress. stress/stress.h says how to add a scenario.

stress_scenarios = \
    stress/scenarios/weak.c \
    stress/scenarios/kill.c \
    stress/scenarios/graph.c \
    stress/scenarios/juggle.c \
    stress/scenarios/model.c \
    stress/scenarios/finalizers.c \
    stress/scenarios/churn.c \
    stress/scenarios/locks.c \
    stress/scenarios/sleeper.c \
    stress/scenarios/limit.c \
    stress/scenarios/overload.c \
    stress/scenarios/types.c \
    stress/scenarios/heaps.c \
    stress/scenarios/array.c \
    stress/scenarios/events.c \
    stress/scenarios/map.c \
    stress/scenarios/assets.c \
    stress/scenarios/mixed.c

bin_PROGRAMS += stress/wisp-stress
stress_wisp_stress_SOURCES = stress/canary.c stress/failure.c stress/main.c stress/runner.c \
    $(stress_scenarios)
stress_wisp_stress_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)
stress_wisp_stress_LDADD = libwisp.la
wisp_test_scripts += stress/short.sh

# The same program on the test build of the library, which follows WISP_TEST_SCHEDULE.
check_PROGRAMS += stress/wisp-stress-testing
stress_wisp_stress_testing_SOURCES =
stress_wisp_stress_testing_DEPENDENCIES = $(stress_wisp_stress_OBJECTS) libwisp-testing.a
stress_wisp_stress_testing_LDADD = $(stress_wisp_stress_OBJECTS) $(LDADD)
wisp_test_scripts += stress/scheduled.sh
