/* What programs compile in, and libabigail cannot see in the library's exported functions. */
#include <wisp.h>

#define AT(T, member, offset) _Static_assert(offsetof(T, member) == (offset), #T "." #member)
#define IS(constant, value) _Static_assert((constant) == (value), #constant)

AT(struct wisp__fast, depth, 0);
AT(struct wisp__fast, stop_requested, 4);
AT(struct wisp__fast, stack_low, 8);
AT(struct wisp__fast, stack_span, 16);
AT(struct wisp__fast, weak_bound, 24);
AT(struct wisp__fast, serials, 32);
AT(struct wisp__fast, base, 40);
AT(struct wisp__fast, page_types, 48);
AT(struct wisp__fast, cursors, 56);
AT(struct wisp__fast, cursor_bytes, 64);
AT(struct wisp__fast, entered_at, 72);
AT(struct wisp__fast, barrier, 80);
AT(struct wisp__fast, stop_is_postponed, 84);
AT(struct wisp__fast, heap_bound, 88);
AT(struct wisp__fast, marks, 96);
AT(struct wisp__type_state, cursor_offset, 0);
AT(struct wisp__type_state, layout, 8);
AT(struct wisp__array, storage, 0);
AT(struct wisp__array, version, 8);
AT(struct wisp__array, holds_refs, 16);
AT(struct wisp__array_storage, length, 0);
AT(struct wisp__array_walk, next, 0);
AT(struct wisp__array_walk, end, 8);
AT(struct wisp__cursor, next, 0);
AT(struct wisp__cursor, end, 8);
AT(struct wisp__size_class, cursor_offset, 0);
AT(struct wisp__size_class, slot_bytes, 2);
AT(struct wisp__plugin, version, 0);
AT(struct wisp__plugin, type_count, 8);
AT(struct wisp__plugin, types, 16);

IS(WISP__GRANULE_SHIFT, 4);
IS(WISP__PAGE_SHIFT, 15);
IS(sizeof(struct wisp__lineages), 16 << 20);
IS(WISP__LARGEST_CLASS_BYTES, 16384);
IS(WISP__FLEX_OFFSET_SHIFT, 32);
IS(WISP__FLEX_SIZE_SHIFT, 48);
IS(sizeof(struct wisp__array_storage), 16);
IS(WISP_OFF, UINT32_MAX);
IS(WISP_FIELD_ARRAY, 1);
IS(WISP_FIELD_FLEX, 2);
IS(WISP_FIELD_UNTIL_KILLED, 4);
IS(WISP_FIELD_UNSIGNED, 8);
IS(WISP_FIELD_INT_KEYS, 0x100);
IS(WISP_PATH_REPLACE, 1);
IS(WISP_PATH_LEAVE_ALIAS, 2);
IS(WISP_SNAPSHOT_VALUES, 1);

/* The structs that have grown. Their released members stay where they were. */
AT(wisp_stats, pause_histogram, 160);
AT(wisp_config, phase_arg, 136);
AT(wisp_phase_event, bytes_after, 64);
IS(sizeof(wisp_type), 136);
IS(sizeof(wisp_field), 80);
