/* SipHash-1-3 against OpenSSL, with the key 00 01 ... 0f and messages 00 01 ...:
 * openssl mac -macopt hexkey:KEY -macopt size:8 -macopt c-rounds:1 -macopt d-rounds:3 SIPHASH */
#include "containers/siphash.h"

#include "../tap.h"

static const struct wisp__sip_key key = {0x0706050403020100U, 0x0f0e0d0c0b0a0908U};

/* For lengths 0 to 17. */
static const uint64_t short_vectors[] = {
    0xabac0158050fc4dcU, 0xc9f49bf37d57ca93U, 0x82cb9b024dc7d44dU, 0x8bf80ab8e7ddf7fbU,
    0xcf75576088d38328U, 0xdef9d52f49533b67U, 0xc50d2b50c59f22a7U, 0xd3927d989bb11140U,
    0x369095118d299a8eU, 0x25a48eb36c063de4U, 0x79de85ee92ff097fU, 0x70c118c1f94dc352U,
    0x78a384b157b4d9a2U, 0x306f760c1229ffa7U, 0x605aa111c0f95d34U, 0xd320d86d2a519956U,
    0xcc4fdd1a7d908b66U, 0x9cf2689063dbd80cU,
};

/* The message has a block of its own, so that a sanitizer sees any read outside it. */
static uint64_t hash_of_length(size_t length)
{
    unsigned char *message = malloc(length ? length : 1);
    REQUIRE(message);
    for (size_t i = 0; i < length; i++)
        message[i] = (unsigned char)i;
    uint64_t hash = wisp__siphash(key, message, length);
    free(message);
    return hash;
}

static void bytes_match_the_vectors(void)
{
    for (size_t length = 0; length < sizeof short_vectors / sizeof short_vectors[0]; length++)
        CHECK(hash_of_length(length) == short_vectors[length]);
    CHECK(hash_of_length(63) == 0x9d199062b7bbb3a8U);
}

static void a_word_hashes_as_its_bytes(void)
{
    CHECK(wisp__siphash_word(key, 0x0706050403020100U) == short_vectors[8]);
}

int main(void)
{
    TAP_RUN(bytes_match_the_vectors);
    TAP_RUN(a_word_hashes_as_its_bytes);
    return tap_done();
}
