if HAVE_CXX
wisp_tests += tests/cxx/layer
wisp_test_scripts += tests/cxx/compilers.sh tests/cxx/rejections.sh
tests_cxx_layer_SOURCES = \
    tests/cxx/classes.cpp \
    tests/cxx/containers.cpp \
    tests/cxx/described.c \
    tests/cxx/descriptors.cpp \
    tests/cxx/events.cpp \
    tests/cxx/harness.c \
    tests/cxx/misuse.cpp \
    tests/cxx/threads.cpp
endif

if HAVE_ASIO
wisp_test_scripts += tests/servers/asio.py
endif
