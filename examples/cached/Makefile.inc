if HAVE_LIBEVENT
noinst_PROGRAMS += examples/cached/wisp-cached
examples_cached_wisp_cached_SOURCES = \
    examples/cached/cache.c \
    examples/cached/commands.c \
    examples/cached/connection.c \
    examples/cached/evict.c \
    examples/cached/item.c \
    examples/cached/main.c \
    examples/cached/options.c \
    examples/cached/reply.c \
    examples/cached/retrieval.c \
    examples/cached/server.c \
    examples/cached/session.c \
    examples/cached/stats.c \
    examples/cached/text.c
examples_cached_wisp_cached_CPPFLAGS = -I$(srcdir)/include $(LIBEVENT_CFLAGS)
examples_cached_wisp_cached_LDADD = libwisp.la $(LIBEVENT_LIBS)
endif
