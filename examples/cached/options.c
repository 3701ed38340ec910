#include "options.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "text.h"

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: wisp-cached [OPTION]...\n"
    "A cache that speaks memcached's text protocol.\n"
    "  -l ADDRESS   numeric address to listen on (127.0.0.1)\n"
    "  -p PORT      TCP port, or 0 for any free one (11211)\n"
    "  -t COUNT     worker threads (4)\n"
    "  -m MIB       memory for items (64)\n"
    "  -c COUNT     most connections at once (1024)\n"
    "  -T SECONDS   close a client that stalls in a request or reply for this long (30)\n";

static uint64_t number(int flag, uint64_t least, uint64_t most)
{
    uint64_t value;
    if (!text_to_unsigned((Text){optarg, strlen(optarg)}, most, &value) || value < least)
        errx(EXIT_USAGE, "-%c takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", flag,
             least, most, optarg);
    return value;
}

Options options_parse(int argc, char **argv)
{
    Options options = {.address = "127.0.0.1",
                       .port = 11211,
                       .threads = 4,
                       .megabytes = 64,
                       .max_connections = 1024,
                       .stall_seconds = 30};
    for (int flag; (flag = getopt(argc, argv, "l:p:t:m:c:T:h")) != -1;) {
        switch (flag) {
        case 'l':
            options.address = optarg;
            break;
        case 'p':
            options.port = number(flag, 0, UINT16_MAX);
            break;
        case 't':
            options.threads = number(flag, 1, 256);
            break;
        case 'm':
            options.megabytes = number(flag, 8, 32768);
            break;
        case 'c':
            options.max_connections = number(flag, 1, 1000000);
            break;
        case 'T':
            options.stall_seconds = number(flag, 1, 86400);
            break;
        default:
            fputs(usage, flag == 'h' ? stdout : stderr);
            exit(flag == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument \"%s\"; see -h", argv[optind]);
    return options;
}
