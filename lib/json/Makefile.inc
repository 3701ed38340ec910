# libwisp-json. It calls only libwisp's public API, and has its own copies of a few files of base.
json_sources = \
    lib/json/bytes.c \
    lib/json/emit.c \
    lib/json/encoding.c \
    lib/json/file.c \
    lib/json/job.c \
    lib/json/json.c \
    lib/json/parse.c \
    lib/json/parse_events.c \
    lib/json/read_container.c \
    lib/json/read_hooks.c \
    lib/json/read_link.c \
    lib/json/read_object.c \
    lib/json/read_value.c \
    lib/json/rights.c \
    lib/json/schema.c \
    lib/json/tape.c \
    lib/json/write_container.c \
    lib/json/write_object.c \
    lib/json/write_survey.c \
    lib/json/write_value.c

if HAVE_YAJL
pkgconfig_DATA += wisp-json.pc
lib_LTLIBRARIES += libwisp-json.la
libwisp_json_la_SOURCES = $(json_sources) lib/base/error_text.c lib/base/sized.c lib/base/text.c
libwisp_json_la_CFLAGS = $(libwisp_la_CFLAGS) $(YAJL_CFLAGS)
libwisp_json_la_LIBADD = libwisp.la $(YAJL_LIBS)
# Never unloaded: heaps keep its types and its loader.
libwisp_json_la_LDFLAGS = -version-info $(WISP_VERSION_INFO) -Wl,-z,nodelete
endif
