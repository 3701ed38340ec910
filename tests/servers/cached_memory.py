"""wisp-cached keeps to its memory limit. WISP_SHIFT_SECONDS=60 runs the long form."""

import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

from harness import MIB, SANITIZED, CacheClient, Server, cached, run_tests

SECONDS = float(os.environ.get("WISP_SHIFT_SECONDS", 0))
LIMIT_MIB = 8 if SANITIZED else 64
SIZES = [100, 200, 400, 1000, 2500, 5000, 10_000]


def write(port: int, name: bytes, size: int, total_bytes: int, seconds: float = 0) -> None:
    """Stores new keys until both amounts are reached, and checks each reply and some values."""
    client = CacheClient(port)
    count = MIB // 4 // (size + 60) + 1
    value = (name * size)[:size]
    batch = b"".join(b"set %s-@-%d 0 0 %d\r\n%s\r\n" % (name, i, size, value) for i in range(count))
    deadline = time.monotonic() + seconds
    for turn in itertools.count():
        client.send(batch.replace(b"@", b"%d" % turn))
        assert client.reader.read(8 * count) == b"STORED\r\n" * count
        assert client.get(b"%s-%d-0" % (name, turn)) in (value, None)
        if turn * len(batch) >= total_bytes and time.monotonic() >= deadline:
            return


def check_memory(server: Server, seconds: float) -> None:
    stats = CacheClient(server.port).stats()
    peak = server.peak_resident_bytes() / MIB
    print(
        f"# {stats['total_items']} stores and {stats['evictions']} evictions in {seconds:.1f} s;"
        f" {stats['wisp_collections']} collections, paused"
        f" {stats['wisp_total_pause_ns'] / 1e7 / seconds:.1f}% of the time and at most"
        f" {stats['wisp_max_pause_ns'] / 1e6:.1f} ms; live {stats['bytes'] / MIB:.0f} MiB,"
        f" peak resident {peak:.0f} MiB"
    )
    assert stats["evictions"] > 0
    assert stats["wisp_used_bytes"] <= 2 * LIMIT_MIB * MIB
    assert SANITIZED or peak <= 2.5 * LIMIT_MIB
    # Collecting all the time would show as little allocation between two collections.
    assert stats["wisp_allocated_bytes"] / stats["wisp_collections"] > LIMIT_MIB * MIB / 32


def shifting_sizes_stay_within_the_limit() -> None:
    with ThreadPoolExecutor() as pool, cached("-m", str(LIMIT_MIB)) as server:
        start = time.monotonic()
        for size in SIZES:
            amounts = size, LIMIT_MIB * MIB // 2, SECONDS / len(SIZES)
            names = [b"%s%d" % (writer, size) for writer in (b"a", b"b")]
            for job in [pool.submit(write, server.port, name, *amounts) for name in names]:
                job.result()
        check_memory(server, time.monotonic() - start)


def items_scattered_over_every_page_do_not_block_other_sizes() -> None:
    with cached("-m", str(LIMIT_MIB)) as server:
        start = time.monotonic()
        client = CacheClient(server.port)
        for size in 900, 1200, 1700, 2500:
            keys = [b"%d-%d" % (size, i) for i in range(LIMIT_MIB * MIB * 3 // 4 // size)]
            value = b"v" * size
            for key in keys:
                client.send(b"set %s 0 0 %d noreply\r\n%s\r\n" % (key, size, value))
            doomed = [key for i, key in enumerate(keys) if i % 10]
            client.send(b"".join(b"delete %s noreply\r\n" % key for key in doomed))
        assert client.stats()["total_items"] == client.stats()["cmd_set"]
        write(server.port, b"large", MIB // 2, 2 * LIMIT_MIB * MIB)
        check_memory(server, time.monotonic() - start)


def items_in_use_outlast_the_others() -> None:
    with cached("-m", "16") as server:
        client = CacheClient(server.port)
        hot, cold = ([b"%s%d" % (name, i) for i in range(100)] for name in (b"hot", b"cold"))

        def present(keys: list[bytes]) -> int:
            client.send(b"get %s\r\n" % b" ".join(keys))
            return len(client.values())

        for key in hot + cold:
            client.set(key, b"v" * 2000)
        for turn in range(100):
            write(server.port, b"w%d" % turn, 2000, MIB // 4)
            present(hot)
        assert present(hot) >= present(cold) + 50


def a_full_cache_holds_about_its_limit_and_pauses_read_none_of_it() -> None:
    megabytes = 16
    with cached("-m", str(megabytes)) as server:
        client = CacheClient(server.port)
        write(server.port, b"fill", 1000, 2 * megabytes * MIB)
        samples = []
        for turn in range(2 * megabytes):
            write(server.port, b"w%d" % turn, 1000, MIB // 2)
            samples.append(client.stats())
        live = sum(stats["bytes"] for stats in samples) / len(samples) / MIB
        print(f"# {live:.1f} MiB are live with -m {megabytes}")
        assert 0.75 * megabytes <= live <= 1.35 * megabytes
        assert samples[-1]["wisp_concurrent_collections"] > 0
        assert samples[-1]["wisp_unguarded_objects"] == 0


run_tests(
    shifting_sizes_stay_within_the_limit,
    items_scattered_over_every_page_do_not_block_other_sizes,
    items_in_use_outlast_the_others,
    a_full_cache_holds_about_its_limit_and_pauses_read_none_of_it,
)
