/* The threads that wisp starts. They take none of the program's signals, and do not keep the
 * process alive: after pthread_exit in main, it exits with the program's last thread, as it would
 * without them. */
#ifndef WISP_BASE_OWN_THREAD_H
#define WISP_BASE_OWN_THREAD_H

#include <pthread.h>

struct wisp__own_thread {
    pthread_t handle;
    void (*run)(void *arg);
    void *arg;
};

/* 0, or the error of pthread_create. `thread` must last until it is joined. */
int wisp__own_thread_start(struct wisp__own_thread *thread, void (*run)(void *arg), void *arg);
/* No cancellation point. */
void wisp__own_thread_join(struct wisp__own_thread *thread);

/* Unless the caller is one of wisp's threads, takes it as proof, until it exits, that the program
 * runs. Nothing has to watch for the program's end meanwhile. */
void wisp__note_program_thread(void);

/* For the child's fork handler. */
void wisp__own_threads_after_fork(void);

#endif
