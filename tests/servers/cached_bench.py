"""The comparison with memcached runs. No timing is asserted."""

import os
import shutil
import subprocess
import sys

from harness import BUILD, Skip, run_tests


def the_table_has_both_servers() -> None:
    if not shutil.which("memcached") or not shutil.which("memcaslap"):
        raise Skip("memcached or libmemcached-tools is not installed")
    script = os.environ["top_srcdir"] + "/bench/cached/compare.py"
    options = "--items 1000 --rounds 1 --seconds 0.2".split()
    table = subprocess.check_output([sys.executable, script, str(BUILD), *options], text=True)
    rows = [line.split(" | ") for line in table.splitlines()[2:]]
    assert [row[1] for row in rows] == ["wisp-cached, concurrent", "wisp-cached, stopped", "memcached"], table


run_tests(the_table_has_both_servers)
