wisp_headers += include/wisp/event.h
libwisp_la_SOURCES += lib/events/event.c
