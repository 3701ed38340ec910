"""wisp-cached speaks memcached's text protocol."""

import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from harness import BUILD, MIB, PATIENCE, CacheClient, Skip, cached, run_tests, wait_until

BAD_FORMAT = b"CLIENT_ERROR bad command line format\r\n"
TOO_LARGE = b"SERVER_ERROR object too large for cache\r\n"


def memccapable_passes_27_of_27() -> None:
    if not shutil.which("memccapable"):
        raise Skip("libmemcached-tools is not installed")
    with cached() as server:
        command = f"memccapable -a -v -h 127.0.0.1 -p {server.port} -t {PATIENCE}".split()
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        assert run.returncode == 0 and run.stdout.count("[pass]") == 27, run.stdout + run.stderr


def pymemcache_works() -> None:
    sys.path.append("/usr/lib/python3/dist-packages")  # for a Python that is not Debian's
    try:
        library = import_module("pymemcache")
    except ImportError:
        raise Skip("python3-pymemcache is not installed") from None
    with cached() as server:
        pickle = import_module("pymemcache.serde").pickle_serde
        client = library.Client(("127.0.0.1", server.port), serde=pickle, timeout=PATIENCE)
        items = {f"key{i}": {"bytes": os.urandom(i * 40)} for i in range(300)}
        assert client.set_many(items) == []
        assert client.get_many([*items, "absent"]) == items
        assert not client.add("key1", 1, noreply=False)
        _, version = client.gets("key1")
        assert client.cas("key1", 41, version) is True
        assert client.cas("key1", 0, version) is False
        assert client.incr("key1", 1) == 42 and client.get("key1") == 42
        assert client.touch("key1", 100, noreply=False)
        assert client.delete("key1", noreply=False) and client.get("key1") is None
        assert client.stats()[b"curr_items"] == 299
        assert client.flush_all(noreply=False) and client.get("key2") is None


def bad_input_gets_an_error_and_the_session_goes_on() -> None:
    long_key = b"k" * 251
    cases = [
        (b"\r\n", b"ERROR\r\n"),
        (b"\x80\x00\xff nonsense\r\n", b"ERROR\r\n"),
        (b"get\r\n", b"ERROR\r\n"),
        (b"set k 0 0\r\n", b"ERROR\r\n"),
        (b"set k 0 0 1 2 3 4 5 6 7\r\n", b"ERROR\r\n"),
        (b"set k 0 0 -1\r\n", BAD_FORMAT),
        (b"set k 0 0 99999999999999999999\r\n", BAD_FORMAT),
        (b"set k 4294967296 0 4\r\nquit\r\n", BAD_FORMAT),
        (b"set k 0 soon 4\r\nquit\r\n", BAD_FORMAT),
        (b"set k 0 0 1\r\ntoo much\r\n", b"CLIENT_ERROR bad data chunk\r\n"),
        (b"set %s 0 0 4\r\nquit\r\n" % long_key, BAD_FORMAT),
        (b"get a %s b\r\n" % long_key, BAD_FORMAT),
        (b"get %s\r\n" % (b"k" * 100_000), BAD_FORMAT),
        (b"delete %s\r\n" % long_key, BAD_FORMAT),
        (b"touch %s 1\r\n" % long_key, BAD_FORMAT),
        (b"incr %s 1\r\n" % long_key, BAD_FORMAT),
        (b"incr k -1\r\n", b"CLIENT_ERROR invalid numeric delta argument\r\n"),
        (b"incr k 1\r\n", b"CLIENT_ERROR cannot increment or decrement non-numeric value\r\n"),
        (b"gat soon k\r\n", b"CLIENT_ERROR invalid exptime argument\r\n"),
        (b"x" * 100_000 + b"\r\n", b"CLIENT_ERROR line too long\r\n"),
        (b"add k 0 0 %d\r\n%s\r\n" % (MIB + 1, b"v" * (MIB + 1)), TOO_LARGE),
        (b"append k 0 0 %d\r\n%s\r\n" % (MIB, b"v" * MIB), TOO_LARGE),
    ]
    with cached() as server:
        client = CacheClient(server.port)
        client.set(b"k", b"kept")
        for request, reply in cases:
            client.expect(request, reply)
            assert client.get(b"k") == b"kept", request[:80]
        client.expect(b"set k 0 0 %d\r\n%s\r\n" % (MIB + 1, b"v" * (MIB + 1)), TOO_LARGE)
        assert client.get(b"k") is None
        largest = os.urandom(MIB)
        client.set(long_key[1:], largest)
        assert client.get(long_key[1:]) == largest


def the_value_after_an_overlong_store_is_not_run() -> None:
    with cached() as server:
        client, sender = CacheClient(server.port), CacheClient(server.port)
        client.set(b"k", b"kept")
        request = b"set %s 0 0 9\r\nflush_all\r\n" % (b"k" * 3000)
        sender.expect(request, b"CLIENT_ERROR line too long\r\n")
        assert sender.line() == b""
        assert client.get(b"k") == b"kept"


def numbers_wrap_up_and_stop_down() -> None:
    with cached() as server:
        client = CacheClient(server.port)
        client.set(b"n", b"%d" % (2**64 - 1))
        client.expect(b"incr n 3\r\ndecr n 5\r\nincr none 1\r\n", b"2\r\n0\r\nNOT_FOUND\r\n")


def items_expire() -> None:
    with cached() as server:
        client = CacheClient(server.port)
        now = int(time.time())
        for key, exptime in dict(past=now - 5, negative=-1, future=now + 9999, far=2**62).items():
            client.expect(b"set %s 0 %d 1\r\nv\r\n" % (key.encode(), exptime), b"STORED\r\n")
        client.send(b"get past negative future far\r\n")
        assert client.values() == [(b"future", b"v"), (b"far", b"v")]
        before = client.ask(b"gets far\r\n")
        client.expect(b"", b"v\r\nEND\r\n")
        client.expect(b"gats 9999 far\r\ngets far\r\n", (before + b"v\r\nEND\r\n") * 2)
        client.expect(b"touch future 1\r\ntouch past 1\r\n", b"TOUCHED\r\nNOT_FOUND\r\n")
        client.send(b"".join(b"set k%d 0 1 1 noreply\r\nv\r\n" % i for i in range(2000)))
        wait_until(lambda: client.stats()["curr_items"] == 1)  # with nobody asking for them
        client.expect(b"flush_all 9999\r\n", b"OK\r\n")
        assert client.get(b"far") == b"v"
        client.expect(b"flush_all 1\r\n", b"OK\r\n")
        wait_until(lambda: client.get(b"far") is None)
        client.set(b"k", b"v")
        client.expect(b"gat -1 k\r\nget k\r\n", b"VALUE k 0 1\r\nv\r\nEND\r\nEND\r\n")


def random_command(rng: random.Random, model: dict[bytes, bytes]) -> tuple[bytes, bytes]:
    """A request, and the reply that it should get. Updates the model."""
    keys = [b"k" * (i * 6) + b"%d" % i for i in range(40)]
    verb = rng.choice(b"get get set set add replace append prepend delete".split())
    if verb == b"get":
        asked = rng.choices(keys, k=rng.choice([1, 16, 32, 33, 100]))
        hits = [(key, len(model[key]), model[key]) for key in asked if key in model]
        reply = b"".join(b"VALUE %s 7 %d\r\n%s\r\n" % hit for hit in hits)
        return b"get %s\r\n" % b" ".join(asked), reply + b"END\r\n"
    key, noreply = rng.choice(keys), rng.choice([b"", b" noreply"])
    if verb == b"delete":
        reply = b"NOT_FOUND\r\n" if model.pop(key, None) is None else b"DELETED\r\n"
        return b"delete %s%s\r\n" % (key, noreply), b"" if noreply else reply
    value, old = rng.randbytes(rng.choice([0, 1, 100, 2048, 2049, 20_000])), model.get(key, b"")
    stored = verb == b"set" or (key in model) != (verb == b"add")
    if stored:
        model[key] = {b"append": old + value, b"prepend": value + old}.get(verb, value)
    reply = b"STORED\r\n" if stored else b"NOT_STORED\r\n"
    request = b"%s %s 7 0 %d%s\r\n%s\r\n" % (verb, key, len(value), noreply, value)
    return request, b"" if noreply else reply


def a_pipeline_cut_anywhere_matches_a_model() -> None:
    seed = int(os.environ.get("WISP_TEST_SEED", time.time_ns()))
    print(f"# WISP_TEST_SEED={seed}")
    rng = random.Random(seed)
    model: dict[bytes, bytes] = {}
    exchanges = [random_command(rng, model) for _ in range(1000)]
    with ThreadPoolExecutor() as pool, cached() as server:
        client = CacheClient(server.port)
        replies = pool.submit(client.reader.read)
        for request, _ in exchanges:
            cut = rng.choice([rng.randrange(len(request)), len(request) - 1, rng.randrange(9)])
            client.send(request[:cut])
            time.sleep(0.0002)
            client.send(request[cut:])
        client.send(b"quit\r\n")
        assert replies.result() == b"".join(reply for _, reply in exchanges)


def racing_clients_lose_no_update() -> None:
    clients, rounds = 4, 3000

    def update(port: int) -> None:
        client = CacheClient(port)
        one_round = b"incr n 1 noreply\r\nappend s 0 0 1 noreply\r\nx\r\ntouch n %d noreply\r\n"
        client.send(b"".join(one_round % (9000 + i) for i in range(rounds)))
        for _ in range(100):
            reply = b""
            while reply != b"STORED\r\n":
                version = client.ask(b"gets c\r\n").split()[4]
                value = b"%d" % (int(client.line()) + 1)
                client.line()
                reply = client.ask(b"cas c 0 0 %d %s\r\n%s\r\n" % (len(value), version, value))

    with ThreadPoolExecutor(clients) as pool, cached("-t", "4") as server:
        client = CacheClient(server.port)
        for key, value in (b"n", b"0"), (b"c", b"0"), (b"s", b""):
            client.set(key, value)
        list(pool.map(update, [server.port] * clients))
        assert client.get(b"n") == b"%d" % (clients * rounds)
        assert client.get(b"s") == b"x" * (clients * rounds)
        assert client.get(b"c") == b"%d" % (clients * 100)
        wait_until(lambda: client.stats()["wisp_collections"] > 0)


def gat_touches_the_item_that_it_returns() -> None:
    """So each value is either taken by a `gat -1`, or still there for the writer's next gat."""
    keys = b" ".join(b"k%d" % i for i in range(32))
    rounds = 300

    def take(client: CacheClient) -> list[tuple[bytes, bytes]]:
        client.send(b"gat -1 %s\r\n" % keys)
        return client.values()

    with ThreadPoolExecutor() as pool, cached() as server:
        writer, taker = CacheClient(server.port), CacheClient(server.port)
        for key in keys.split():
            writer.set(key, b"v")
        writer.send(b"gat -1 k0 k0\r\n")
        assert writer.values() == [(b"k0", b"v")]
        take(writer)

        def write() -> list[tuple[bytes, bytes]]:
            taken = []
            for turn in range(rounds):
                for key in keys.split():
                    writer.send(b"set %s 0 0 3 noreply\r\n%03d\r\n" % (key, turn))
                taken += take(writer)
            return taken

        writing = pool.submit(write)
        taken = []
        while not writing.done():
            taken += take(taker)
        taken += writing.result()
        assert len(taken) == len(set(taken)) == 32 * rounds, (len(taken), len(set(taken)))


def a_bad_command_line_is_explained() -> None:
    with cached() as server:
        for options, cause in [
            (["-m", "0"], "-m takes a number from 8"),
            (["-p", "http"], "-p takes a number"),
            (["-l", "not an address"], "-l takes a numeric address"),
            (["-p", str(server.port)], "cannot listen on 127.0.0.1"),
        ]:
            command = [str(BUILD / "examples/cached/wisp-cached"), *options]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            assert run.returncode != 0 and cause in run.stderr, run.stderr


run_tests(
    memccapable_passes_27_of_27,
    pymemcache_works,
    bad_input_gets_an_error_and_the_session_goes_on,
    the_value_after_an_overlong_store_is_not_run,
    numbers_wrap_up_and_stop_down,
    items_expire,
    a_pipeline_cut_anywhere_matches_a_model,
    racing_clients_lose_no_update,
    gat_touches_the_item_that_it_returns,
    a_bad_command_line_is_explained,
)
