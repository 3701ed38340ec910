#include "runtime/extension.h"

void wisp__extension_init(struct wisp__extensions *all)
{
    pthread_mutex_init(&all->install_lock, NULL);
}

bool wisp__extension_install(struct wisp__extensions *all, struct wisp__extension *extension)
{
    pthread_mutex_lock(&all->install_lock);
    bool is_new = !wisp__extension_find(all, extension->kind);
    if (is_new) {
        extension->next = atomic_load(&all->first);
        atomic_store(&all->first, extension);
    }
    pthread_mutex_unlock(&all->install_lock);
    return is_new;
}

bool wisp__extension_owns_caller(struct wisp__extensions *all)
{
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        if (each->kind->owns_caller(each))
            return true;
    return false;
}

void wisp__extension_stop(struct wisp__extensions *all)
{
    /* Sequentially consistent: an extension that is installed too late for the loop sees the flag.
     */
    atomic_store(&all->closing, true);
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        each->kind->stop(each);
}

void wisp__extension_destroy(struct wisp__extensions *all)
{
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        each->kind->destroy(each);
    pthread_mutex_destroy(&all->install_lock);
}

void wisp__extension_lock(struct wisp__extensions *all)
{
    pthread_mutex_lock(&all->install_lock);
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        pthread_mutex_lock(each->lock);
}

void wisp__extension_unlock(struct wisp__extensions *all)
{
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        pthread_mutex_unlock(each->lock);
    pthread_mutex_unlock(&all->install_lock);
}

void wisp__extension_after_fork(struct wisp__extensions *all)
{
    for (struct wisp__extension *each = atomic_load(&all->first); each; each = each->next)
        each->kind->after_fork(each);
}
