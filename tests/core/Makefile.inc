wisp_tests += \
    tests/core/bad_input \
    tests/core/cgroups \
    tests/core/interleavings \
    tests/core/life \
    tests/core/lifetimes \
    tests/core/limits \
    tests/core/locks \
    tests/core/misuse \
    tests/core/model \
    tests/core/objects \
    tests/core/races \
    tests/core/roots \
    tests/core/shapes \
    tests/core/stack \
    tests/core/threads \
    tests/core/weak
wisp_test_scripts += tests/core/rejections.sh

if HAVE_CXX
wisp_tests += tests/core/cxx
tests_core_cxx_SOURCES = tests/core/cxx.c tests/core/cxx_half.cpp
endif
