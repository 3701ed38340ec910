noinst_PROGRAMS += examples/demo/wisp-demo
examples_demo_wisp_demo_SOURCES = \
    examples/demo/dereference.c \
    examples/demo/main.c \
    examples/demo/market.c \
    examples/demo/modes.c
examples_demo_wisp_demo_LDADD = libwisp.la
