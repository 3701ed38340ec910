libwisp_la_SOURCES += \
    lib/heap/cursor.c \
    lib/heap/finalizable.c \
    lib/heap/holes.c \
    lib/heap/huge.c \
    lib/heap/marks.c \
    lib/heap/pages.c \
    lib/heap/poison.c \
    lib/heap/pool.c \
    lib/heap/quarantine.c \
    lib/heap/scavenge.c \
    lib/heap/serial.c \
    lib/heap/shadow.c \
    lib/heap/space.c
