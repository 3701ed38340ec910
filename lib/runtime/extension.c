#include "runtime/extension.h"

void wisp__extension_init(struct wisp__extension *extension)
{
    pthread_mutex_init(&extension->lock, NULL);
}

bool wisp__extension_install(struct wisp__extension *extension,
                             const struct wisp__extension_hooks *hooks, void *state)
{
    pthread_mutex_lock(&extension->lock);
    bool first = !atomic_load(&extension->state);
    if (first) {
        extension->hooks = hooks;
        atomic_store(&extension->state, state);
    }
    pthread_mutex_unlock(&extension->lock);
    return first;
}

bool wisp__extension_owns_caller(struct wisp__extension *extension)
{
    void *state = atomic_load(&extension->state);
    return state && extension->hooks->owns_caller(state);
}

void wisp__extension_stop(struct wisp__extension *extension)
{
    /* Sequentially consistent: a state that is installed too late to be seen here sees the flag. */
    atomic_store(&extension->closing, true);
    void *state = atomic_load(&extension->state);
    if (state)
        extension->hooks->stop(state);
}

void wisp__extension_destroy(struct wisp__extension *extension)
{
    void *state = atomic_load(&extension->state);
    if (state)
        extension->hooks->destroy(state);
    pthread_mutex_destroy(&extension->lock);
}

void wisp__extension_after_fork(struct wisp__extension *extension)
{
    void *state = atomic_load(&extension->state);
    if (state)
        extension->hooks->after_fork(state);
}
