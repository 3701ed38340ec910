/* The rows for wisp.hpp. layer.cpp does wisp's work, in a program of its own, so that wisp-bench
 * loads no C++ library. */
#include "bench/harness/harness.h"

static const bench_row cxx_rows[] = {
    {"cxx/make", "wisp::make of 32 bytes with no destructor, collection included", "make", NULL,
     "wisp weak_ptr", .size = {32 * MIB, 8 * MIB, 16384}, .targets = {{"time", "weak_ptr", 0.5}}},
    {"cxx/get", "wisp::weak::get, 1,024 hot objects", "get-cxx", "hot", "wisp c",
     .size = {1024, 1024, 1024}, .targets = {{"time", "c", 1.1}}},
    {"cxx/get-cold", "wisp::weak::get, 4M objects in random order", "get-cxx", "cold", "wisp c",
     .size = {4 * MIB, MIB, 4096}, .slow = true, .targets = {{"chain", "c", 1.1}}},
};
BENCH_ROWS(cxx_rows);

static void run_get_in_c(const bench_job *job)
{
    bench_find_work("get", "wisp")(job);
}
BENCH_WORK("get-cxx", "c", run_get_in_c);
