/* SipHash-1-3, the keyed hash of the maps. It is inline because most keys are short, so that a
 * call would cost as much as the hash. */
#ifndef WISP_CONTAINERS_SIPHASH_H
#define WISP_CONTAINERS_SIPHASH_H

#include <string.h>

#include <wisp/base.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read as little-endian");

struct wisp__sip_key {
    uint64_t low, high;
};

struct wisp__sip {
    uint64_t v0, v1, v2, v3;
};

WISP__INLINE uint64_t wisp__sip_rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

WISP__INLINE void wisp__sip_round(struct wisp__sip *s)
{
    s->v0 += s->v1;
    s->v2 += s->v3;
    s->v1 = wisp__sip_rotate(s->v1, 13) ^ s->v0;
    s->v3 = wisp__sip_rotate(s->v3, 16) ^ s->v2;
    s->v0 = wisp__sip_rotate(s->v0, 32) + s->v3;
    s->v2 += s->v1;
    s->v1 = wisp__sip_rotate(s->v1, 17) ^ s->v2;
    s->v3 = wisp__sip_rotate(s->v3, 21) ^ s->v0;
    s->v2 = wisp__sip_rotate(s->v2, 32);
}

WISP__INLINE struct wisp__sip wisp__sip_start(struct wisp__sip_key key)
{
    return (struct wisp__sip){key.low ^ 0x736f6d6570736575U, key.high ^ 0x646f72616e646f6dU,
                              key.low ^ 0x6c7967656e657261U, key.high ^ 0x7465646279746573U};
}

WISP__INLINE void wisp__sip_absorb(struct wisp__sip *s, uint64_t word)
{
    s->v3 ^= word;
    wisp__sip_round(s);
    s->v0 ^= word;
}

WISP__INLINE uint64_t wisp__sip_finish(struct wisp__sip *s, uint64_t tail, size_t length)
{
    wisp__sip_absorb(s, tail | (uint64_t)length << 56);
    s->v2 ^= 0xff;
    wisp__sip_round(s);
    wisp__sip_round(s);
    wisp__sip_round(s);
    return s->v0 ^ s->v1 ^ s->v2 ^ s->v3;
}

/* The last length % 8 bytes, read with overlapping loads in place of a loop. */
WISP__INLINE uint64_t wisp__sip_tail(const unsigned char *bytes, size_t length)
{
    if (length >= 8) {
        uint64_t last;
        memcpy(&last, bytes + length - 8, 8);
        return last >> 8 >> (56 - length % 8 * 8);
    }
    if (length >= 4) {
        uint32_t first, last;
        memcpy(&first, bytes, 4);
        memcpy(&last, bytes + length - 4, 4);
        return first | (uint64_t)last << (length - 4) * 8;
    }
    if (length == 0)
        return 0;
    return bytes[0] | (uint64_t)bytes[length / 2] << length / 2 * 8 |
           (uint64_t)bytes[length - 1] << (length - 1) * 8;
}

WISP__INLINE uint64_t wisp__siphash(struct wisp__sip_key key, const void *data, size_t length)
{
    const unsigned char *bytes = data;
    struct wisp__sip s = wisp__sip_start(key);
    for (size_t at = 0; at + 8 <= length; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, 8);
        wisp__sip_absorb(&s, word);
    }
    return wisp__sip_finish(&s, wisp__sip_tail(bytes, length), length);
}

/* The hash of the eight bytes of `word`. */
WISP__INLINE uint64_t wisp__siphash_word(struct wisp__sip_key key, uint64_t word)
{
    struct wisp__sip s = wisp__sip_start(key);
    wisp__sip_absorb(&s, word);
    return wisp__sip_finish(&s, 0, 8);
}

#endif
