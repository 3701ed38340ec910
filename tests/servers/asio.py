"""wisp-asio loses no line, and its sessions end though nobody unsubscribes or frees them."""

import os
from concurrent.futures import ThreadPoolExecutor

from harness import Client, Server, run_tests, wait_until

THREADS, VISITS, LINES = 4, 40, 3


def asio(idle_ms: int) -> Server:
    options = [os.environ.get("WISP_OPTIONS", ""), "verify=1", "torture=20"]
    os.environ["WISP_OPTIONS"] = ",".join(filter(None, options))
    return Server("examples/asio/wisp-asio", "0", str(idle_ms))


def join(server: Server) -> Client:
    client = Client(server.port)
    client.expect(b"", b"* joined\n")
    return client


def come_and_go(server: Server, thread: int) -> list[bytes]:
    said = []
    for visit in range(VISITS):
        client = join(server)
        speech = [b"%d %d %d\n" % (thread, visit, line) for line in range(LINES)]
        client.send(b"".join(speech))
        while (line := client.line()) != speech[-1]:
            assert line
        client.close()
        said += speech
    return said


def clients_come_and_go() -> None:
    with ThreadPoolExecutor(THREADS) as pool, asio(65000) as server:
        resident = join(server)
        descriptors = server.descriptors()
        jobs = [pool.submit(come_and_go, server, thread) for thread in range(THREADS)]
        heard = [resident.line() for _ in range(THREADS * VISITS * LINES)]
        for thread, job in enumerate(jobs):
            assert [line for line in heard if line.startswith(b"%d " % thread)] == job.result()
        wait_until(lambda: resident.ask(b"?\n") == b"* 1\n")
        wait_until(lambda: server.descriptors() == descriptors)
    # The server has ended cleanly with a read and a timer pending.
    resident.close()


def a_silent_client_is_dropped() -> None:
    with asio(50) as server:
        client = Client(server.port)
        assert client.reader.read() == b"* joined\n"
        client.close()


def an_endless_line_is_refused() -> None:
    with asio(65000) as server:
        client = join(server)
        assert client.ask(b"x" * 4096) == b""
        client.close()


run_tests(clients_come_and_go, a_silent_client_is_dropped, an_endless_line_is_refused)
