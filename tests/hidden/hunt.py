#!/usr/bin/env python3
"""Builds generated loops as users would, and checks that the stack scan misses none of their objects.

The controls build the same loops without the protection, and must lose some. With no argument this
is the quick set. For a wider hunt, after `scripts/test hidden`:

    top_builddir=build/plain tests/hidden/hunt.py --cases 500 gcc-11 clang-16

WISP_TEST_SEED chooses the loops, and WISP_TEST_RUNNER runs those of a cross compiler.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
import generate

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["top_builddir"]).resolve()
RUNNER = [*shlex.split(os.environ.get("WISP_TEST_RUNNER", "")), str(BUILD / "tests/hidden/runner")]
COMMON = ["-fPIC", "-fvisibility=hidden", "-Wall", "-Werror", f"-I{HERE.parent.parent}/include", f"-I{HERE}"]
LEVELS = ("-O0", "-Og", "-O1", "-O2", "-O3", "-Os", "-O2 -x c++", "-O2 -flto", "-O3 -flto")
QUICK_LEVELS = ("-O1", "-O2", "-O3", "-Os", "-O2 -x c++", "-O2 -flto")


@dataclass
class Build:
    """One way to compile the cases."""

    compiler: str
    level: str
    name: str
    flags: str
    must_lose: bool = False
    caller_flags: str = ""  # for the file that does not include wisp.h
    link_flags: str = ""


def output_of(*command: str, stdin: str = "", cwd: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, cwd=cwd)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)}: status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


def major_version(compiler: str, macro: str) -> int:
    """Zero if the compiler does not define the macro."""
    value = output_of(*shlex.split(compiler), "-E", "-P", "-x", "c", "-", stdin=macro).strip()
    return int(value) if value.isdigit() else 0


def gcc_builds(compiler: str, levels: tuple[str, ...], pkg_config: str) -> list[Build]:
    # Before gcc 12 the flags stand alone, so under LTO every file needs them.
    for_caller = pkg_config if major_version(compiler, "__GNUC__") < 12 else ""
    return [
        *(Build(compiler, level, "bare", "") for level in levels),
        *(Build(compiler, level, "pkg-config", pkg_config, caller_flags=for_caller) for level in levels),
        Build(compiler, "-O2", "the flags alone", f"{pkg_config} -DWISP_NO_PRAGMA"),
        Build(compiler, "-O2", "opted out", "-DWISP_NO_PRAGMA", must_lose=True),
        Build(compiler, "-O2", "only -fno-ivopts", f"{pkg_config} -DWISP_NO_PRAGMA -ftree-ter", must_lose=True),
        Build(compiler, "-O2", "only -fno-tree-ter", f"{pkg_config} -DWISP_NO_PRAGMA -fivopts", must_lose=True),
    ]


def clang_builds(compiler: str, levels: tuple[str, ...], pkg_config: str) -> list[Build]:
    """With the flags that the guarantees give for this version."""
    flags, for_lto = "-mllvm -disable-lsr", "-Wl,-plugin-opt=-disable-lsr"
    if major_version(compiler, "__clang_major__") >= 17:
        flags += " -fsanitize=pointer-overflow -fsanitize-trap=pointer-overflow"
    return [
        *(Build(compiler, level, flags, f"{pkg_config} {flags}", link_flags=for_lto if "-flto" in level else "")
          for level in levels),
        Build(compiler, "-O2", "WISP_KEEP", f"{pkg_config} -DHIDDEN_USE_KEEP"),
        Build(compiler, "-O2", "without its flags", pkg_config, must_lose=True),
    ]


def lost_cases(build: Build, cases: list[str]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.c").write_text(generate.cases_file(cases))
        Path(folder, "caller.c").write_text(generate.caller_file(len(cases)))
        for file, flags in (("cases.c", build.flags), ("caller.c", build.caller_flags)):
            output_of(*shlex.split(f"{build.compiler} {build.level}"), *COMMON, *shlex.split(flags), "-c", file,
                      cwd=folder)
        output_of(*shlex.split(f"{build.compiler} {build.level.removesuffix('-x c++')} {build.link_flags}"),
                  "-shared", "-nostdlib", "cases.o", "caller.o", "-o", "cases.so", cwd=folder)
        *lost, ran = map(int, output_of(*RUNNER, f"{folder}/cases.so").split())
    if ran != len(cases):
        raise RuntimeError(f"{ran} of {len(cases)} cases ran")
    return lost


def judge(build: Build, cases: list[str]) -> tuple[bool, str, str]:
    """Whether it passes, its title, and what to show if not."""
    title = f"{'control: ' * build.must_lose}{build.compiler} {build.level}, {build.name}"
    try:
        lost = lost_cases(build, cases)
    except RuntimeError as error:
        return False, title, str(error)
    return (bool(lost) == build.must_lose, f"{title}: loses an object in {len(lost)} of {len(cases)} cases",
            "".join(cases[number] for number in lost[:3]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=24, help="how many loops to generate")
    parser.add_argument("compilers", nargs="*", help="try these at every level")
    arguments = parser.parse_args()
    if "-fsanitize" in os.environ.get("CFLAGS", ""):
        print("1..0 # SKIP it makes its own builds, which the plain run covers")
        return 0

    seed = int(os.environ.get("WISP_TEST_SEED", "1"), 0)
    print(f"# WISP_TEST_SEED={seed}")
    cases = generate.make_cases(seed, arguments.cases)
    pkg_config = output_of("env", f"PKG_CONFIG_PATH={BUILD}", "pkg-config", "--cflags-only-other", "wisp").strip()
    plan: dict[str, tuple[str, ...]] = {compiler: LEVELS for compiler in arguments.compilers} or {
        **{other: ("-O2",) for other in ("gcc-11", "clang") if shutil.which(other)},
        os.environ.get("CC", "cc"): QUICK_LEVELS,
    }
    builds: list[Build] = []
    for compiler, levels in plan.items():
        builds_for = clang_builds if major_version(compiler, "__clang_major__") else gcc_builds
        builds += builds_for(compiler, levels, pkg_config)

    print(f"1..{len(builds)}")
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for number, (passed, title, details) in enumerate(pool.map(lambda build: judge(build, cases), builds), 1):
            if not passed:
                failures += 1
                print("".join(f"# {line}\n" for line in details.splitlines()), end="")
            print(f"{'ok' if passed else 'not ok'} {number} - {title}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
