libwisp_la_SOURCES += \
    lib/events/event.c
