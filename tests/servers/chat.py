"""wisp-chat loses no line to a live client, and leaks nothing, though nobody unsubscribes."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import Client, Server, run_tests, wait_until

THREADS, ROOMS, WAVES, WAVE_SIZE, LINES = 10, 7, 4, 100, 3


def chat() -> Server:
    return Server("examples/chat/wisp-chat", "0")


def join(server: Server, room: bytes) -> Client:
    client = Client(server.port)
    client.expect(room + b"\n", b"* joined\n")
    return client


def census(server: Server) -> dict[str, int]:
    server.process.send_signal(signal.SIGUSR1)
    words = server.output_line().split()
    return dict(zip(words[::2], map(int, words[1::2])))


def hear(client: Client, wanted: list[bytes]) -> None:
    """Reads until all of `wanted` has come, each line once and each speaker's in order."""
    missing = set(wanted)
    last: dict[bytes, int] = {}
    while missing:
        line = client.line()
        speaker, number = line.split()
        assert int(number) == last.get(speaker, int(number) - 1) + 1, line
        last[speaker] = int(number)
        missing.discard(line)


def come_and_go(server: Server, thread: int) -> list[bytes]:
    """Waves of clients join rooms that the other threads use too. Returns what they said."""
    said = []
    for wave in range(WAVES):
        clients = [join(server, b"room%d" % (i % ROOMS)) for i in range(WAVE_SIZE)]
        lines: list[list[bytes]] = [[] for _ in range(ROOMS)]
        for i, client in list(enumerate(clients))[:: ROOMS + 1]:
            speech = [b"%d/%d.%d.%d %d\n" % (i % ROOMS, thread, wave, i, n) for n in range(LINES)]
            client.send(b"".join(speech))
            lines[i % ROOMS] += speech
            said += speech
        for i, client in enumerate(clients):
            hear(client, lines[i % ROOMS])
            client.close()
    return said


def a_thousand_clients_come_and_go() -> None:
    with ThreadPoolExecutor(THREADS) as pool, chat() as server:
        descriptors = server.descriptors()

        def settled() -> dict[str, int]:
            wait_until(lambda: server.descriptors() == descriptors)
            wait_until(lambda: census(server)["rooms"] == 0)
            return census(server)

        join(server, b"first").close()
        baseline = settled()
        residents = [join(server, b"room%d" % i) for i in range(ROOMS)]
        assert census(server)["objects"] > baseline["objects"] + ROOMS
        jobs = [pool.submit(come_and_go, server, thread) for thread in range(THREADS)]
        while not all(job.done() for job in jobs):
            census(server)  # collections run all along
        said = [line for job in jobs for line in job.result()]
        for i, resident in enumerate(residents):
            hear(resident, [line for line in said if line.startswith(b"%d/" % i)])
            resident.close()
        after = settled()
        assert after == baseline and after["buffer_bytes"] == 0, (baseline, after)


def rooms_are_apart() -> None:
    with chat() as server:
        here, also_here, there = join(server, b"a"), join(server, b"a\r"), join(server, b"b")
        here.expect(b"to a\n", b"to a\n")
        there.expect(b"to b\n", b"to b\n")
        also_here.expect(b"again\n", b"to a\nagain\n")


def the_greeting_comes_first_in_a_busy_room() -> None:
    with ThreadPoolExecutor() as pool, chat() as server:
        speaker = join(server, b"room")

        def join_often() -> None:
            for _ in range(300):
                join(server, b"room").close()

        joining = pool.submit(join_often)
        while not joining.done():
            speaker.send(b"\n" * 20_000)
            assert speaker.reader.read(20_000) == b"\n" * 20_000
        joining.result()


def a_client_that_never_reads_is_dropped() -> None:
    with chat() as server:
        speaker = join(server, b"room")
        descriptors = server.descriptors()
        deaf = join(server, b"room")
        lines = (b"x" * 4095 + b"\n") * 16
        for _ in range(2000):
            speaker.expect(lines, lines)
            if server.descriptors() == descriptors:
                break
        assert server.descriptors() == descriptors
        speaker.expect(b"still here\n", b"still here\n")
        deaf.close()


def too_long_a_line_ends_only_its_client() -> None:
    with chat() as server:
        good, bad = join(server, b"room"), join(server, b"room")
        with suppress(ConnectionResetError):
            assert bad.ask(b"x" * 4096 + b"\n") == b""
        good.expect(b"hello\n", b"hello\n")


run_tests(
    a_thousand_clients_come_and_go,
    rooms_are_apart,
    the_greeting_comes_first_in_a_busy_room,
    a_client_that_never_reads_is_dropped,
    too_long_a_line_ends_only_its_client,
)
