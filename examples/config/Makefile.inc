if HAVE_YAJL
noinst_PROGRAMS += examples/config/wisp-config-service
examples_config_wisp_config_service_SOURCES = examples/config/service.c
examples_config_wisp_config_service_LDADD = libwisp-json.la libwisp.la
endif
