libwisp_la_SOURCES += \
    lib/base/error_text.c \
    lib/base/fork.c \
    lib/base/limits.c \
    lib/base/object_lock.c \
    lib/base/offheap.c \
    lib/base/os.c \
    lib/base/output.c \
    lib/base/own_thread.c \
    lib/base/proc.c \
    lib/base/report.c \
    lib/base/schedule.c \
    lib/base/sized.c \
    lib/base/stack.c \
    lib/base/testing.c \
    lib/base/text.c \
    lib/base/vector.c \
    lib/base/worker.c
