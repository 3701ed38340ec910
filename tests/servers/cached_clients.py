"""Slow and rude clients cost wisp-cached bounded memory, and harm no other."""

import os
import socket

from harness import MIB, SANITIZED, CacheClient, cached, run_tests, wait_until


def stall(port: int, request: bytes) -> CacheClient:
    """A client that has repeated `request` until its socket is full, and has read nothing."""
    client = CacheClient(port)
    client.socket.settimeout(0.05)
    try:
        for _ in range(64 * MIB // len(request)):
            client.send(request)
    except TimeoutError:
        return client
    raise AssertionError("the server went on reading")


def clients_that_never_read_cost_little() -> None:
    with cached("-T", "9999") as server:
        good = CacheClient(server.port)
        good.set(b"large", b"L" * MIB)
        good.set(b"small", b"s" * 2000)
        before = server.peak_resident_bytes()
        requests = [b"get large\r\n" * 9999, b"get small\r\n" * 9999, b"stats\r\n" * 9999]
        requests.append(b"get" + b" small" * 9999 + b"\r\n")
        stalled = [stall(server.port, request) for request in requests * 3]
        assert good.get(b"large") == b"L" * MIB
        assert good.stats()["curr_connections"] == len(stalled) + 1
        assert SANITIZED or server.peak_resident_bytes() - before < len(stalled) * MIB


def a_large_value_is_not_copied_for_its_readers() -> None:
    with cached("-T", "9999") as server:
        good = CacheClient(server.port)
        good.set(b"large", b"L" * MIB)
        before = server.peak_resident_bytes()
        readers = [CacheClient(server.port, narrow=True) for _ in range(40)]
        for reader in readers:
            assert reader.ask(b"get large\r\n").startswith(b"VALUE")
        assert SANITIZED or server.peak_resident_bytes() - before < len(readers) * MIB // 4


def idle_clients_take_no_room_from_items() -> None:
    with cached("-m", "8") as server:
        good = CacheClient(server.port)
        idle = [CacheClient(server.port) for _ in range(100)]
        for client in idle:
            client.set(b"once", b"v" * 100_000)
        stats = good.stats()
        assert stats["wisp_external_bytes"] == 0 and stats["evictions"] == 0, stats


def a_reply_outlives_its_item() -> None:
    with cached("-m", "16", "-T", "9999") as server:
        writer = CacheClient(server.port)
        # Several, since a stale word on a stack could keep any one of them alive.
        readers = [
            (CacheClient(server.port, narrow=True), b"k%d" % i, os.urandom(MIB)) for i in range(6)
        ]
        for reader, key, value in readers:
            writer.set(key, value)
            reader.send(b"get %s\r\n" % key)
            reader.socket.recv(1, socket.MSG_PEEK)
        for _, key, _ in readers:
            writer.expect(b"delete %s\r\n" % key, b"DELETED\r\n")
        for i in range(64):
            writer.set(b"%d" % i, b"\0" * MIB)  # takes the items' pages, if they are free
        for reader, key, value in readers:
            assert reader.values() == [(key, value)]


def hanging_up_anywhere_leaks_nothing() -> None:
    with cached("-T", "9999") as server:
        good = CacheClient(server.port)
        good.stats()
        descriptors = server.descriptors()
        for i in range(40):
            good.set(b"large", bytes([i]) * MIB)
            for request in b"get large\r\n" * 20, b"set k 0 0 9999\r\nhalf", b"get a b", b"se":
                rude = CacheClient(server.port)
                rude.send(request)
                if request.startswith(b"get large"):
                    rude.line()
                rude.close()
        wait_until(lambda: good.stats()["total_connections"] == 161)
        wait_until(lambda: server.descriptors() == descriptors)
        assert good.stats()["curr_connections"] == 1 and good.get(b"k") is None

        def unsent_values_are_gone() -> bool:
            good.set(b"large", b"L" * MIB)
            return good.stats()["wisp_live_bytes"] < 4 * MIB

        wait_until(unsent_values_are_gone)


def stalled_clients_are_closed_and_idle_ones_are_not() -> None:
    with cached("-T", "2") as server:
        idle, half, gone = (CacheClient(server.port) for _ in range(3))
        idle.set(b"large", b"L" * MIB)  # comes in pieces, so it starts a timer
        gone.send(b"set k 0 0 9\r\n")
        gone.close()  # its timer outlives it
        half.send(b"set k 0 0 9\r\n")
        deaf = stall(server.port, b"get large\r\n" * 9999)
        assert half.line() == b""
        wait_until(lambda: CacheClient(server.port).stats()["stalled_connections"] == 2)
        assert idle.get(b"large") == b"L" * MIB
        deaf.close()


def connections_past_the_limit_are_refused() -> None:
    with cached("-c", "2") as server:
        first, second, third = (CacheClient(server.port) for _ in range(3))
        assert third.reader.read() == b"ERROR Too many open connections\r\n"
        second.close()
        wait_until(lambda: first.stats()["curr_connections"] == 1)
        assert CacheClient(server.port).stats()["rejected_connections"] == 1


def sigterm_ends_it_with_clients_in_every_state() -> None:
    with cached("-T", "9999") as server:
        idle, half = CacheClient(server.port), CacheClient(server.port)
        idle.set(b"large", b"L" * MIB)
        half.send(b"set k 0 0 9\r\n")
        deaf = stall(server.port, b"get large\r\n" * 9999)
    assert idle.line() == b""
    deaf.close()


run_tests(
    clients_that_never_read_cost_little,
    a_large_value_is_not_copied_for_its_readers,
    idle_clients_take_no_room_from_items,
    a_reply_outlives_its_item,
    hanging_up_anywhere_leaks_nothing,
    stalled_clients_are_closed_and_idle_ones_are_not,
    connections_past_the_limit_are_refused,
    sigterm_ends_it_with_clients_in_every_state,
)
