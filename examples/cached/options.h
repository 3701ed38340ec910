/* The command line. */
#ifndef CACHED_OPTIONS_H
#define CACHED_OPTIONS_H

#include <stdint.h>

typedef struct Options {
    const char *address;
    uint64_t port;
    uint64_t threads;
    uint64_t megabytes;
    uint64_t max_connections;
    uint64_t stall_seconds;
} Options;

/* Exits after -h, and with a message on a bad command line. */
Options options_parse(int argc, char **argv);

#endif
