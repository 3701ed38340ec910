"""Measures wisp-cached in both modes beside memcached, in turns, and prints a Markdown table."""

import argparse
import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

MEMCASLAP_MIX = "key\n32 32 1\nvalue\n100 100 1\ncmd\n0 0.1\n1 0.9\n"
COLUMNS = (
    "Items|Server|memcaslap, k keys/s|Uniform, k keys/s|Server CPU, ns/key"
    "|p50, µs|p99, µs|Longest, ms|Resident, MiB|Collections|Longest pause, ms"
).split("|")


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout


class Server:
    def __init__(self, name: str, program: str, wisp_options: str, stack: ExitStack) -> None:
        self.name = name
        settings = ",".join(filter(None, [os.environ.get("WISP_OPTIONS"), wisp_options]))
        environment = {**os.environ, "WISP_OPTIONS": settings}
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.port = placeholder.getsockname()[1]
        options = f"-l 127.0.0.1 -p {self.port} -t 2 -m 2048".split()
        if self.name == "memcached" and os.getuid() == 0:
            options += ["-u", "root"]
        self.process = stack.enter_context(
            subprocess.Popen([program, *options], stdout=subprocess.DEVNULL, env=environment)
        )
        stack.callback(self.process.kill)
        self.uniform: list[list[float]] = []
        self.memcaslap: list[float] = []
        while True:
            try:
                self.stats()
                return
            except ConnectionRefusedError:
                if self.process.poll() is not None:
                    raise SystemExit(f"{self.name} did not start") from None
                time.sleep(0.05)

    def stats(self) -> dict[str, int]:
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"stats\r\nquit\r\n")
            text = connection.makefile().read()
        return {name: int(value) for name, value in re.findall(r"STAT (\S+) (\d+)\n", text)}

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def peak_resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def run_uniform(self, load: Path, items: int, seconds: float) -> None:
        cpu = self.cpu_seconds()
        rate, *latencies = map(float, output_of(load, self.port, items, seconds).split())
        self.uniform.append([rate, (self.cpu_seconds() - cpu) / seconds / rate, *latencies])

    def run_memcaslap(self, mix: str, seconds: int) -> None:
        options = f"-s 127.0.0.1:{self.port} -T 1 -c 16 -d 16 -w 1k -o 0.99 -t {seconds}s"
        report = output_of("memcaslap", "-F", mix, *options.split())
        rate = re.search(r"TPS: (\d+)", report)
        if not rate or "\nget_misses: 0\n" not in report or "\ncmd_get: 0\n" in report:
            raise SystemExit(f"memcaslap failed on {self.name}:\n{report[-2000:]}")
        self.memcaslap.append(float(rate[1]))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def compare(options: argparse.Namespace, items: int, mix: str) -> None:
    load = options.build / "bench/cached/load"
    with ExitStack() as stack:
        program = str(options.build / "examples/cached/wisp-cached")
        wisps = [
            Server("wisp-cached, concurrent", program, "concurrent=1", stack),
            Server("wisp-cached, stopped", program, "concurrent=0", stack),
        ]
        servers = [*wisps, Server("memcached", "memcached", "", stack)]
        turns = [s for i in range(options.rounds) for s in (servers[::-1] if i % 2 else servers)]
        for server in servers:
            output_of(load, server.port, items, 0)
        earlier = [server.stats()["wisp_collections"] for server in wisps]
        for server in turns:
            server.run_uniform(load, items, options.seconds)
        # Before memcaslap adds items of its own.
        figures_of_wisps = [server.stats() for server in wisps]
        resident = [server.peak_resident_mib() for server in servers]
        for server in turns:
            server.run_memcaslap(mix, max(1, round(options.seconds / 2)))
    collector = [
        (str(stats["wisp_collections"] - before), f"{stats['wisp_max_pause_ns'] / 1e6:.2f}")
        for stats, before in zip(figures_of_wisps, earlier)
    ] + [("", "")]
    for server, mib, pauses in zip(servers, resident, collector):
        rate, cpu, p50, p99, longest = zip(*server.uniform)
        figures = median(server.memcaslap) / 1e3, median(rate) / 1e3, median(cpu) * 1e9
        cells = [f"{figure:,.0f}" for figure in (*figures, median(p50), median(p99))]
        cells += [f"{max(longest) / 1e3:.1f}", f"{mib:.0f}"]
        print_row(f"{items:,}", server.name, *cells, *pauses)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-cached", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 2_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6, help="of uniform load, per round")
    parser.add_argument("--quick", action="store_true", help="one round of 2 seconds")
    options = parser.parse_args()
    if options.quick:
        options.rounds, options.seconds = 1, 2
    print_row(*COLUMNS)
    print_row("---:", "---", *["---:"] * (len(COLUMNS) - 2))
    with tempfile.NamedTemporaryFile("w") as mix:
        mix.write(MEMCASLAP_MIX)
        mix.flush()
        for items in options.items:
            compare(options, items, mix.name)


main()
