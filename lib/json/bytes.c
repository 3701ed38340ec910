#include "json/bytes.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "json/job.h"

enum {
    FIRST_CAPACITY = 256,
    /* Also a multiple of every page size. */
    LARGE_BYTES = 64 * 1024
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __tsan_acquire(void *address);

void *wisp__json_alloc(size_t size)
{
    void *memory = wisp__injected_failure("json") ? NULL : calloc(1, size);
    wisp__count_blocks(memory != NULL);
    return memory;
}

void wisp__json_free(void *memory)
{
    wisp__count_blocks(-(memory != NULL));
    free(memory);
}

static size_t counted_bytes(size_t capacity)
{
    return capacity >= LARGE_BYTES ? capacity : 0;
}

/* malloc would keep large blocks once they are freed, and copy them as they grow. TSan does not see
 * mremap, so it would take one thread's new block for another's old one. */
static bool is_mapped(size_t capacity)
{
    return capacity >= LARGE_BYTES && !__tsan_acquire;
}

/* What is counted is the capacity, so a block that grows without a copy grows by little. */
static size_t next_capacity(size_t capacity, size_t needed)
{
    capacity += is_mapped(capacity) ? capacity / 8 : capacity / 2 + FIRST_CAPACITY;
    capacity = capacity > needed ? capacity : needed;
    return capacity < LARGE_BYTES ? capacity
                                  : (capacity + LARGE_BYTES - 1) / LARGE_BYTES * LARGE_BYTES;
}

static char *resize(const struct wisp__json_bytes *bytes, size_t capacity)
{
    if (!is_mapped(capacity))
        return realloc(bytes->data, capacity);
    bool was_mapped = is_mapped(bytes->capacity);
    char *data = was_mapped ? mremap(bytes->data, bytes->capacity, capacity, MREMAP_MAYMOVE)
                            : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    if (bytes->data && !was_mapped) {
        memcpy(data, bytes->data, bytes->length);
        free(bytes->data);
    }
    return data;
}

bool wisp__json_grow(struct wisp__json_job *job, struct wisp__json_bytes *bytes, size_t more)
{
    if (more > SIZE_MAX / 2 - bytes->length || wisp__injected_failure("json"))
        return wisp__json_no_memory(job);
    size_t capacity = next_capacity(bytes->capacity, bytes->length + more);
    size_t added = counted_bytes(capacity) - counted_bytes(bytes->capacity);
    /* Counted first, so that the heap can make room under its soft limit. */
    if (added) {
        wisp_external_add(job->t, added);
        wisp_blocking_begin(job->t);
    }
    char *data = resize(bytes, capacity);
    if (added)
        wisp_blocking_end(job->t);
    if (!data) {
        wisp_external_remove(job->t, added);
        return wisp__json_no_memory(job);
    }
    wisp__count_blocks(!bytes->capacity);
    bytes->data = data;
    bytes->capacity = capacity;
    wisp__step("json.grown");
    return true;
}

void wisp__json_release(struct wisp__json_job *job, struct wisp__json_bytes *bytes)
{
    size_t counted = counted_bytes(bytes->capacity);
    wisp__count_blocks(-(bytes->data != NULL));
    if (counted)
        wisp_blocking_begin(job->t);
    if (is_mapped(bytes->capacity))
        munmap(bytes->data, bytes->capacity);
    else
        free(bytes->data);
    if (counted) {
        wisp_blocking_end(job->t);
        wisp_external_remove(job->t, counted);
    }
    *bytes = (struct wisp__json_bytes){0};
}
