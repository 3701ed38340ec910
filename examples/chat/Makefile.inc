noinst_PROGRAMS += examples/chat/wisp-chat
examples_chat_wisp_chat_SOURCES = \
    examples/chat/client.c \
    examples/chat/main.c \
    examples/chat/room.c
examples_chat_wisp_chat_LDADD = libwisp.la
