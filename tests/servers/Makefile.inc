wisp_test_scripts += tests/servers/chat.py

if HAVE_LIBEVENT
wisp_test_scripts += \
    tests/servers/cached_bench.py \
    tests/servers/cached_clients.py \
    tests/servers/cached_memory.py \
    tests/servers/cached_protocol.py
endif
