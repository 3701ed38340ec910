"""Runs every row of wisp-bench at its tiny size. No timing is asserted."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Callable

BUILD = Path(os.environ["top_builddir"])
BENCH = BUILD / "bench" / "wisp-bench"
SOURCE = Path(os.environ["top_srcdir"])


def bench(*args: str, program: Path = BENCH) -> "subprocess.CompletedProcess[str]":
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / ".libs")}
    return subprocess.run(
        [program, *args], capture_output=True, text=True, check=False, env=environment
    )


@functools.cache
def all_results() -> str:
    run = bench("--tiny", "--rounds", "1", "--json")
    assert run.returncode == 0, run.stderr
    return run.stdout


def every_row_runs_with_every_peer_that_is_built() -> None:
    rows = json.loads(all_results())["rows"]
    listed = [line.split()[0] for line in bench("--list").stdout.splitlines()]
    assert [row["name"] for row in rows] == listed
    for row in rows:
        assert row["peers"][0]["status"] == "measured", row["name"]
        for peer in row["peers"]:
            program = BENCH.parent / "peers" / f"wisp-bench-{peer['name'].split(':')[0]}"
            assert peer["metrics"] or not program.exists(), (row["name"], peer["name"])


def each_cache_is_measured_over_two_collections() -> None:
    rows = {row["name"]: row for row in json.loads(all_results())["rows"]}
    caches = [rows[name] for name in rows if name.startswith(("concurrent/lru", "concurrent/mix"))]
    assert len(caches) == 5 and len({row["checksum"] for row in caches}) == 1
    for peer in (peer for row in caches for peer in row["peers"] if peer["metrics"]):
        figures = {metric["name"]: metric["median"] for metric in peer["metrics"]}
        assert figures["p50"] <= figures["p99.9"] <= figures["longest"], peer
        assert peer["name"] == "wisp:no-collection" or figures["collections"] >= 2, peer


def copy_pages(folder: str) -> tuple[Path, Path]:
    page, readme = Path(folder, "docs/reference/benchmarks.md"), Path(folder, "README.md")
    page.parent.mkdir(parents=True)
    for copy in (page, readme):
        copy.write_text((SOURCE / copy.relative_to(folder)).read_text())
    return page, readme


def a_run_in_parts_is_merged() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _, readme = copy_pages(folder)
        whole, part = Path(folder, "whole.json"), Path(folder, "part.json")
        whole.write_text(all_results())
        part.write_text(bench("--tiny", "--json", "--skip", "get/[cs]*", "get").stdout)
        [again] = json.loads(part.read_text())["rows"]
        report = [sys.executable, str(SOURCE / "scripts" / "bench-report"), "--root", folder]
        merge = [*report, "--no-plots", str(whole), str(part)]
        for command in (merge, [*report, "--check"]):
            run = subprocess.run(command, capture_output=True, check=False)
            assert run.returncode == 0, run.stderr
        stored = json.loads(Path(folder, "docs/benchmarks/results.json").read_text())["rows"]
        before = json.loads(all_results())["rows"]
        assert stored == [again if row["name"] == "get/hot" else row for row in before]
        assert readme.read_text().count("× wisp with the world stopped") == 2

        part.write_text(part.read_text().replace('"tiny"', '"full"'))
        run = subprocess.run(merge, capture_output=True, check=False)
        assert run.returncode == 1 and b"differ in their scale" in run.stderr, run.stderr


def the_report_fills_in_the_page() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page, readme = copy_pages(folder)
        method = page.read_text().partition("<!-- end of results -->")[2]
        results = Path(folder, "results.json")
        results.write_text(all_results())
        report = [sys.executable, str(SOURCE / "scripts" / "bench-report"), "--root", folder]
        for arguments in (["--no-plots", str(results)], ["--check"]):
            run = subprocess.run(report + arguments, capture_output=True, check=False)
            assert run.returncode == 0, run.stderr
        readme.write_text(readme.read_text().replace(" ns |", " ps |"))
        run = subprocess.run([*report, "--check"], capture_output=True, check=False)
        assert run.returncode == 1 and b"README.md" in run.stderr, run.stderr
        assert method and page.read_text().endswith(method)
        for row in json.loads(all_results())["rows"]:
            assert f"`{row['name']}`" in page.read_text(), row["name"]


def ratios_and_verdicts_follow_from_the_samples() -> None:
    run = bench("--tiny", "--rounds", "3", "--json", "--peer", "raw", "get/hot")
    [row] = json.loads(run.stdout)["rows"]
    assert [peer["name"] for peer in row["peers"]] == ["wisp", "raw"]
    [wisp], [raw] = (peer["metrics"] for peer in row["peers"])
    assert [raw["min"], raw["median"], raw["max"]] == sorted(raw["samples"])
    assert abs(raw["ratio"] * raw["median"] / wisp["median"] - 1) < 1e-4
    assert raw["met"] == (raw["ratio"] <= raw["target"])


def the_table_shows_the_target() -> None:
    run = bench("--tiny", "--rounds", "1", "--peer", "raw", "get/hot")
    assert run.returncode == 0 and "<= 2 x" in run.stdout and "of 1 targets met" in run.stdout


def a_peer_that_does_other_work_fails_the_run() -> None:
    behind_wrapper = BENCH.parent / ".libs" / BENCH.name
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        copy = Path(shutil.copy(behind_wrapper if behind_wrapper.exists() else BENCH, folder))
        peer = Path(folder, "peers", "wisp-bench-urcu")
        peer.parent.mkdir()
        peer.write_text("#!/bin/sh\necho metric time ns 1\necho checksum 1\n")
        peer.chmod(0o755)
        run = bench("--tiny", "scope", program=copy)
    assert run.returncode == 1 and "checksum differs" in run.stderr, run.stderr


def bad_usage_is_named() -> None:
    unknown = (["nothing"], ["--skip", "nothing"], ["--peer", "nobody"])
    for args in (*unknown, ["--rounds", "0"], ["--rounds", "-1"]):
        run = bench(*args)
        assert run.returncode == 2 and f"'{args[-1]}'" in run.stderr, args


CASES: list[Callable[[], None]] = [
    every_row_runs_with_every_peer_that_is_built,
    each_cache_is_measured_over_two_collections,
    the_report_fills_in_the_page,
    a_run_in_parts_is_merged,
    ratios_and_verdicts_follow_from_the_samples,
    the_table_shows_the_target,
    a_peer_that_does_other_work_fails_the_run,
    bad_usage_is_named,
]


def main() -> int:
    failures = 0
    print(f"1..{len(CASES)}")
    for number, case in enumerate(CASES, 1):
        try:
            case()
            print(f"ok {number} - {case.__name__}")
        except AssertionError:
            failures += 1
            print("# " + traceback.format_exc().rstrip().replace("\n", "\n# "))
            print(f"not ok {number} - {case.__name__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
