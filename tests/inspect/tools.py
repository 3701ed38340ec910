"""wisp as other programs see it: parsers, sanitizers, gdb, and the docs' walk-throughs.

What needs another's program runs in the plain build only, and is skipped if that is missing.
"""
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, Callable, Optional, Union

SOURCE = Path(os.environ["top_srcdir"])
BUILD = Path(os.environ["top_builddir"])
CHECKERS = SOURCE / "build/checkers"
SUBJECT = BUILD / "tests/inspect/subject"
COMPILER = shlex.split(f"{os.environ['CC']} {os.environ['CFLAGS']} {os.environ['LDFLAGS']}")
ODD_NAME = 'a"b\\x0ac\\d\\xff\u00e9'
Word = Union[str, Path]


class Skip(Exception):
    pass


def run(*command: Word, status: Optional[int] = 0, **variables: str) -> str:
    """Gives standard output and error together."""
    done = subprocess.run(command, env={**os.environ, "WISP_OPTIONS": "", **variables}, timeout=120,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          encoding="utf-8", errors="backslashreplace", check=False)
    assert status in (None, done.returncode), f"status {done.returncode}:\n{done.stdout}"
    return done.stdout


def need(*programs: Word) -> None:
    if any(word.startswith("-fsanitize") for word in COMPILER):
        raise Skip("runs in the plain build")
    for program in programs:
        if not shutil.which(program):
            raise Skip(f"needs {Path(program).name}")


def expect(text: str, *patterns: str) -> None:
    for pattern in patterns:
        assert re.search(pattern, text, re.MULTILINE), f"no {pattern!r} in:\n{text}"


def compile_program(source: Path, program: str, *flags: str) -> None:
    run(BUILD / "libtool", "--quiet", "--tag=CC", "--mode=link", *COMPILER, *flags, "-D_GNU_SOURCE",
        "-pthread", f"-I{SOURCE}/include", "-no-install", source, BUILD / "libwisp.la", "-o", program)


def read_snapshot(action: str) -> dict[str, list[dict[str, Any]]]:
    """By name, each node's size and edges."""
    run(SUBJECT, action, action)
    assert os.stat(action).st_mode & 0o077 == 0
    file = json.loads(Path(action).read_bytes().decode("utf-8"))
    nodes, edges, strings = file["nodes"], file["edges"], file["strings"]
    kinds = file["snapshot"]["meta"]["edge_types"][0]
    assert len(nodes) == 7 * file["snapshot"]["node_count"] == 7 * len(set(nodes[2::7]))
    assert len(edges) == 3 * file["snapshot"]["edge_count"] == 3 * sum(nodes[4::7])
    found: dict[str, list[dict[str, Any]]] = {}
    rest = iter(zip(edges[0::3], edges[1::3], edges[2::3]))
    for at in range(0, len(nodes), 7):
        node = {"bytes": nodes[at + 3]}
        for kind, name, to in (next(rest) for _ in range(nodes[at + 4])):
            label = f"[{name}]" if kinds[kind] == "element" else strings[name]
            node[f"weak {label}" if kinds[kind] == "weak" else label] = strings[nodes[to + 1]]
        found.setdefault(strings[nodes[at + 1]], []).append(node)
    return found


def a_snapshot_has_the_graph_and_no_values() -> None:
    found = read_snapshot("snapshot")
    assert found["(roots)"] == [{"bytes": 0, ODD_NAME: "Account"}]
    assert found["(root sources)"] == [{"bytes": 0, "globals": ODD_NAME}]
    assert found["Account"] == [{"bytes": 48, "history": "Vector", "weak favourite": "Node"}]
    assert found["Vector"][0]["[9]"] == "Node (killed)" and len(found["Vector"][0]) == 101
    assert len(found["Node"]) == 999
    assert b"hunter2" not in Path("snapshot").read_bytes()


def a_snapshot_has_values_when_asked() -> None:
    account = read_snapshot("values")["Account"][0]
    values = [account[field] for field in ("password", "balance", "mood", "rate")]
    assert values == ["hunter2", "-5 7", "tense", "0.5"], values


def memlab_finds_retainers_and_dominators() -> None:
    need("node")
    if not (CHECKERS / "node_modules/@memlab/heap-analysis").exists():
        raise Skip("needs scripts/fetch-checkers")
    run(SUBJECT, "values", "memlab.heapsnapshot")
    output = run("node", SOURCE / "tests/inspect/read-snapshot.js", "memlab.heapsnapshot",
                 NODE_PATH=str(CHECKERS / "node_modules"), TMPDIR=os.getcwd())
    found = json.loads(output.splitlines()[-1])
    assert found["Node"]["count"] == 999 and found[ODD_NAME]["referrers"] == ["globals"], found
    assert found["Vector"]["dominator"] == "Account" and found["hunter2"]["referrers"] == ["password"]
    assert found["Account"]["retained"] == 48 + 896 + 1000 * 32, found["Account"]


def promtool_accepts_the_metrics() -> None:
    promtool = shutil.which("promtool") or CHECKERS / "promtool"
    need(promtool)
    metrics = run(SUBJECT, "metrics")
    expect(metrics, r"^wisp_live_objects\{.*\} 1003$")
    subprocess.run([promtool, "check", "metrics"], input=metrics.encode(), check=True, timeout=120)


def the_timeline_has_each_threads_phases() -> None:
    run(SUBJECT, "threads", WISP_OPTIONS="timeline = run %h-%p.json")
    [path] = Path().glob("run 1-*.json")
    events = json.loads(path.read_bytes().decode("utf-8"))
    assert path.name == f"run 1-{events[0]['pid']}.json"
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    spans = [(names[event["tid"]], event["name"]) for event in events if event["ph"] == "X"]
    assert spans.count(("main", "stop")) == spans.count(("main", "mark")) == 6, spans
    assert {(ODD_NAME, "parked"), ("wisp-finalizer", "finalize")} <= set(spans), spans
    assert any(name == "sweep" for _, name in spans)


def gdb(*commands: str, core: Optional[str] = None) -> str:
    steps = [word for command in commands for word in ("-ex", command)]
    return run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x",
               SOURCE / "scripts/gdb/wisp-gdb.py", *steps, SUBJECT, *([core] if core else []))


def gdb_shows_targets_and_types_live_and_in_a_core() -> None:
    need("gdb")
    if not any(word.startswith("-g") for word in COMPILER):
        raise Skip("needs debug information")
    show = ("print shown", "print $wisp_target(shown.live)->id", "print *(Account *)shown.object")
    live = gdb("break stop_here", "run", "gcore core", *show)
    assert os.stat("core").st_size < 1 << 30, "the core file holds the whole reservation"
    for output in (live, gdb(*show, core="core")):
        expect(output, r"live = weak -> \(Node \*\) 0x\w+, dead = weak \(dead, 0x\w+\), null = weak \(null\)",
               r"object = 0x\w+ <Account>, killed = 0x\w+ <Node, killed>, freed = 0x\w+ <freed slot>",
               r"^\$2 = 10$", r"history = 0x\w+ <Vector>")


def usdt_probes_fire() -> None:
    need("gdb")
    if "HAVE_SYS_SDT_H" not in (BUILD / "Makefile").read_text():
        raise Skip("needs sys/sdt.h")
    output = gdb("info probes stap wisp", "break -probe-stap wisp:done", "run", "print $_probe_arg1")
    expect(output, r"^\$1 = 1$", *(rf"wisp +{name} " for name in ("stop", "postponed", "mark", "sweep")))


def valgrind_reports_only_a_freed_slot() -> None:
    need("valgrind")
    memcheck = ("valgrind", "-q", "--error-exitcode=9", SUBJECT)
    output = run(*memcheck, "values", "valgrind", WISP_OPTIONS="verify=1")
    assert re.fullmatch(r"wisp: verify: the global shown\+40 .*\n", output), output
    expect(run(*memcheck, "use-freed", status=9), "Invalid read of size 8")


def a_plain_library_serves_asan_and_leaksanitizer() -> None:
    need()
    compile_program(SOURCE / "tests/inspect/subject.c", "sanitized", "-O0", "-Wc,-fsanitize=address")
    # Old sanitizer runtimes cannot start under the wider address randomization of new kernels.
    can_fix_addresses = subprocess.run(["setarch", "-R", "true"], check=False).returncode == 0
    program = ["setarch", "-R", "./sanitized"] if can_fix_addresses else ["./sanitized"]
    assert run(*program) == ""
    expect(run(*program, "use-freed", status=1), "AddressSanitizer: use-after-poison")
    expect(run(*program, "own", status=1), r"SUMMARY: \w+: 2222 byte\(s\) leaked in 1 allocation")


def a_forgotten_root_is_found_in_a_library_and_without_symbols() -> None:
    need("addr2line", "nm", "strip")
    Path("library.c").write_text("static void *volatile hidden; void *shown;\n"
                                 "void keep(void *a, void *b) { hidden = a; shown = b; }\n")
    run(*COMPILER, "-g", "-shared", "-fPIC", "library.c", "-o", "lib keeper.so")
    forget = (SUBJECT, "forget", "./lib keeper.so")
    expect(run(*forget, WISP_OPTIONS="verify=1"), r"^wisp: verify: the global shown at /.*/lib keeper.so\+0x",
           r"global hidden at .* unreachable Node")
    shutil.copy("lib keeper.so", "whole.so")
    run("strip", "lib keeper.so")
    output = run(*forget, WISP_OPTIONS="verify=1")
    [offset] = re.findall(r"the global at /.*/lib keeper.so\+0x(\w+) points", output)
    expect(output, r"the global shown at")
    expect(run("nm", "whole.so"), rf"^0*{offset} b hidden$")
    expect(run("addr2line", "-e", "whole.so", offset), r"library\.c:1$")


def older_dialects_of_c_compile() -> None:
    need()
    Path("old.c").write_text("#include <wisp.h>\ntypedef struct A { struct A *next; int n; } A;\n"
                             "WISP_TYPE(A, WISP_FIELDS(WISP_REF(A, FIELD, A), WISP_VALUE(A, n)));\n"
                             "void add(wisp_thread *t, A *a) { WISP_STORE(t, a->next, WISP_NEW(t, A)); }\n")
    for dialect in ("c89", "gnu89", "c99", "gnu99"):
        check = (*COMPILER, f"-std={dialect}", "-fsyntax-only", f"-I{SOURCE}/include", "old.c")
        run(*check, "-DFIELD=next")
        run(*check, "-DFIELD=n", status=1)


def a_setgid_program_ignores_the_options() -> None:
    need()
    shutil.copy(SUBJECT, "setgid")
    run("./setgid", "secure", status=1, WISP_OPTIONS="nonsense=1")
    try:
        os.chown("setgid", -1, next(group for group in [*os.getgroups(), 65534] if group != os.getgid()))
    except OSError as error:
        raise Skip("needs a second group") from error
    os.chmod("setgid", 0o2755)
    if subprocess.run(["./setgid", "secure"], check=False).returncode != 7:
        raise Skip("this file system ignores setgid")
    run("./setgid", "secure", status=7, WISP_OPTIONS="nonsense=1")


def the_options_page_is_the_help() -> None:
    options = re.findall(r"^wisp:   (\w+) \((.*?); default: (.*?)\): (.*)$",
                         run(SUBJECT, "secure", WISP_OPTIONS="help=1"), re.MULTILINE)
    table = "".join("| `{}` | {} | {} | {} |\n".format(*option) for option in options)
    page = (SOURCE / "docs/operating/options.md").read_text()
    assert len(options) > 10 and f"---|\n{table}\n" in page, f"the table should be:\n{table}"


def the_troubleshooting_programs_print_what_the_page_shows() -> None:
    page = (SOURCE / "docs/operating/monitoring.md").read_text()
    walks = re.findall(r"^```c norun\n(.*?)^```\n\n```console\n\$ (?:WISP_OPTIONS=(\S+) )?(\S+)\n(.*?)^```",
                       page, re.MULTILINE | re.DOTALL)
    assert [walk[2] for walk in walks] == ["./leak", "./forgotten", "./unrooted", "./stall"]
    for source, options, program, shown in walks:
        Path(f"{program}.c").write_text(source)
        compile_program(Path(f"{program}.c"), program)
        output = run("sh", "-c", f"ulimit -c 0; exec {program}", WISP_OPTIONS=options,
                     status=-6 if shown.endswith("Aborted\n") else 0)
        varying = r"(/\S+\+)?0x[0-9a-f]+|[0-9.]+ ms"
        assert re.sub(varying, "*", output) == re.sub(varying, "*", shown.removesuffix("Aborted\n")), output


CASES: list[Callable[[], None]] = [
    a_snapshot_has_the_graph_and_no_values,
    a_snapshot_has_values_when_asked,
    memlab_finds_retainers_and_dominators,
    promtool_accepts_the_metrics,
    the_timeline_has_each_threads_phases,
    gdb_shows_targets_and_types_live_and_in_a_core,
    usdt_probes_fire,
    valgrind_reports_only_a_freed_slot,
    a_plain_library_serves_asan_and_leaksanitizer,
    a_forgotten_root_is_found_in_a_library_and_without_symbols,
    older_dialects_of_c_compile,
    a_setgid_program_ignores_the_options,
    the_options_page_is_the_help,
    the_troubleshooting_programs_print_what_the_page_shows,
]


def main() -> int:
    failures = 0
    print(f"1..{len(CASES)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for number, case in enumerate(CASES, 1):
            try:
                case()
                print(f"ok {number} - {case.__name__}", flush=True)
            except Skip as reason:
                print(f"ok {number} - {case.__name__} # SKIP {reason}", flush=True)
            except Exception:
                failures += 1
                print(re.sub("(?m)^", "# ", traceback.format_exc().rstrip()))
                print(f"not ok {number} - {case.__name__}", flush=True)
    return int(failures != 0)


if __name__ == "__main__":
    sys.exit(main())
