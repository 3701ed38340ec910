#include "containers/array_storage.h"

#include <errno.h>

#include <wisp/reflect.h>

#include "base/offheap.h"
#include "base/report.h"
#include "reflect/element.h"
#include "reflect/intern.h"
#include "reflect/layout.h"
#include "runtime/heap.h"

typedef struct {
    wisp_array_storage header;
    WISP_GUARDED(void *) items[];
} wisp_array_pointers;

typedef struct {
    wisp_array_storage header;
    unsigned char items[];
} wisp_array_values;

WISP_STATIC_TYPE(wisp_array_pointers, WISP_FIELDS(WISP_FLEX_REFS_ANY(wisp_array_pointers, items)),
                 .guarded = true);
WISP_STATIC_TYPE(wisp_array_values, WISP_FIELDS(WISP_FLEX_VALUES(wisp_array_values, items)));

/* Compared as bytes, so it has no padding. */
struct class_key {
    uint32_t kind;
    uint32_t flags;
    size_t size;
    const wisp_type *target;
    const wisp_enum *enumeration;
    const wisp_field *element;
    /* Tells a struct from the one that an unloaded plugin had at the same address. */
    const void *layout;
};

struct class_entry {
    struct wisp__interned link;
    struct class_key key;
    struct wisp__array_class class;
};

static struct wisp__intern_table classes;

static const wisp_type *describe_struct_storage(const wisp_type *item, size_t items_offset)
{
    wisp_field items = {.name = "items",
                        .kind = WISP_KIND_STRUCT,
                        .flags = WISP_FIELD_FLEX,
                        .offset = items_offset,
                        .size = item->size,
                        .target = item,
                        .guarded = true};
    return wisp_type_define(&(wisp_type){.name = "wisp_array_structs",
                                         .size = items_offset,
                                         .align = items_offset,
                                         .fields = &items,
                                         .field_count = 1,
                                         .guarded = true});
}

static void choose_storage(struct wisp__array_class *class)
{
    const wisp_field *element = &class->element;
    class->items_offset = sizeof(wisp_array_storage);
    switch (element->kind) {
    case WISP_KIND_REF:
    case WISP_KIND_SOFT:
    case WISP_KIND_SOFT_CLASS:
        class->storage_type = WISP_TYPEOF(wisp_array_pointers);
        class->is_traced = true;
        break;
    case WISP_KIND_STRUCT:
        if (element->target->align > class->items_offset)
            class->items_offset = element->target->align;
        class->storage_type = describe_struct_storage(element->target, class->items_offset);
        class->is_traced = wisp__layout_if_ready(element->target)->op_count != 0;
        break;
    default:
        class->storage_type = WISP_TYPEOF(wisp_array_values);
    }
}

static struct class_entry *add_class(const struct class_key *key)
{
    struct class_entry *fresh = wisp__calloc(1, sizeof *fresh);
    if (!fresh) {
        wisp__fail(ENOMEM, "no memory for the description of an array's elements");
        return NULL;
    }
    fresh->key = *key;
    fresh->link = (struct wisp__interned){.key = &fresh->key, .key_length = sizeof *key};
    fresh->class.element = (wisp_field){.name = "element",
                                        .kind = (wisp_kind)key->kind,
                                        .flags = key->flags,
                                        .size = key->size,
                                        .count = 1,
                                        .target = key->target,
                                        .enumeration = key->enumeration,
                                        .element = key->element};
    choose_storage(&fresh->class);
    struct class_entry *entry = NULL;
    if (fresh->class.storage_type)
        entry = (struct class_entry *)wisp__intern_add(&classes, &fresh->link);
    if (entry != fresh) {
        int error = errno;
        wisp__free(fresh);
        errno = error;
    }
    return entry;
}

/* `inner` is the class of element->element, if there is one. */
static const struct wisp__array_class *intern_class(const wisp_field *element,
                                                    const struct wisp__array_class *inner)
{
    if (wisp__element_check(element) || !element)
        return NULL;
    if (element->flags & ~(uint32_t)WISP_FIELD_UNSIGNED) {
        wisp__fail(EINVAL, "an array's element cannot be a C array or an until-killed pointer");
        return NULL;
    }
    struct class_key key = {.kind = element->kind,
                            .flags = element->flags,
                            .size = element->size,
                            .target = element->target,
                            .enumeration = element->enumeration,
                            .element = inner ? &inner->element : NULL};
    if (element->kind == WISP_KIND_STRUCT) {
        if (wisp_type_check(element->target))
            return NULL;
        /* Relaxed: only compared. */
        key.layout = __atomic_load_n(&element->target->wisp__state->layout, __ATOMIC_RELAXED);
    }
    struct class_entry *entry = (struct class_entry *)wisp__intern_find(&classes, &key, sizeof key);
    if (!entry)
        entry = add_class(&key);
    return entry ? &entry->class : NULL;
}

const struct wisp__array_class *wisp__array_class_of(const wisp_field *element)
{
    const wisp_field *chain[WISP_MAX_TYPE_DEPTH];
    size_t depth = 0;
    do {
        if (depth == WISP_MAX_TYPE_DEPTH) {
            wisp__fail(EINVAL, "element descriptions nest deeper than %d", WISP_MAX_TYPE_DEPTH);
            return NULL;
        }
        chain[depth++] = element;
    } while (element && (element = element->element));

    const struct wisp__array_class *class = NULL;
    do
        class = intern_class(chain[--depth], class);
    while (class && depth);
    return class;
}

wisp_array_storage *wisp__array_storage_new(wisp_thread *t, const struct wisp__array_class *class,
                                            size_t capacity)
{
    size_t units_per_item = class->element.size / class->storage_type->fields[0].size;
    size_t units;
    if (__builtin_mul_overflow(capacity, units_per_item, &units) ||
        __builtin_add_overflow(units, class->element.kind == WISP_KIND_REF ? 1 : 0, &units)) {
        wisp__fail(ENOMEM, "an array of %zu elements is too large", capacity);
        return NULL;
    }
    wisp_array_storage *storage = wisp__new_without_init(t, class->storage_type, units);
    if (storage)
        storage->capacity = capacity;
    return storage;
}
