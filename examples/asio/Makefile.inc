if HAVE_ASIO
noinst_PROGRAMS += examples/asio/wisp-asio
examples_asio_wisp_asio_SOURCES = examples/asio/server.cpp
examples_asio_wisp_asio_LDADD = libwisp.la
endif
