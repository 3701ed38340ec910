"""What the servers' tests share: a TAP runner, a server on a free port, and a client."""

import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Callable, NoReturn

BUILD = Path(os.environ["top_builddir"])
SANITIZED = "-fsanitize" in os.environ.get("CFLAGS", "")
PATIENCE = 120  # seconds; only a failing test waits this long
MIB = 1 << 20


class Skip(Exception):
    """Raised by a test that cannot run here."""


def run_tests(*tests: Callable[[], None]) -> NoReturn:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    failed = False
    for number, test in enumerate(tests, 1):
        try:
            test()
            print(f"ok {number} - {test.__name__}", flush=True)
        except Skip as reason:
            print(f"ok {number} - {test.__name__} # SKIP {reason}")
        except Exception:
            failed = True
            print("# " + traceback.format_exc()[-4000:].replace("\n", "\n# "))
            print(f"not ok {number} - {test.__name__}", flush=True)
    print(f"1..{len(tests)}")
    sys.exit(failed)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Client:
    def __init__(self, port: int, narrow: bool = False) -> None:
        """The kernel buffers so little for a narrow client that a large reply is left half sent."""
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE)
        if narrow:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
        self.socket.connect(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def line(self) -> bytes:
        return self.reader.readline()

    def ask(self, request: bytes) -> bytes:
        self.send(request)
        return self.line()

    def expect(self, request: bytes, reply: bytes) -> None:
        self.send(request)
        for wanted in reply.splitlines(keepends=True):
            got = self.line()
            assert got == wanted, f"{request[:80]!r} gave {got[:80]!r}, not {wanted[:80]!r}"

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Server:
    """Leaving its `with` block checks that SIGTERM ends it with status 0 and no complaint."""

    def __init__(self, program: str, *arguments: str) -> None:
        self.errors = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(
            [str(BUILD / program), *arguments], stdout=subprocess.PIPE, stderr=self.errors, text=True
        )
        greeting = self.output_line()
        assert greeting.startswith("listening on 127.0.0.1 port "), greeting
        self.port = int(greeting.split()[-1])

    def output_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline()

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        self.errors.seek(0)
        # A loaded machine can keep a worker off its processor for long enough to be named, and a
        # client that stores as fast as it can is rightly slowed.
        complaints = [line for line in self.errors if "postpon" not in line and "slowing" not in line]
        assert status == 0 and not complaints, f"status {status}: {''.join(complaints)[:3000]}"


def cached(*options: str) -> Server:
    return Server("examples/cached/wisp-cached", "-p", "0", "-t", "2", *options)


class CacheClient(Client):
    def set(self, key: bytes, value: bytes) -> None:
        self.expect(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value), b"STORED\r\n")

    def values(self) -> list[tuple[bytes, bytes]]:
        """Reads the reply to a get."""
        found = []
        while (line := self.line()) != b"END\r\n":
            words = line.split()
            assert words and words[0] == b"VALUE", line
            found.append((words[1], self.reader.read(int(words[3]))))
            assert self.line() == b"\r\n"
        return found

    def get(self, key: bytes) -> bytes | None:
        self.send(b"get %s\r\n" % key)
        return dict(self.values()).get(key)

    def stats(self) -> dict[str, int]:
        self.send(b"stats\r\n")
        figures = {}
        for line in iter(self.line, b"END\r\n"):
            _, name, value = line.decode().split()
            if value.isdigit():
                figures[name] = int(value)
        return figures
