"""The cache of compiled code, which rests on private classes of numba."""

import os
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

MODULE = """
from stream_detector.compiled import compiled

@compiled
def double(number):
    return 2 * number
"""
USE = "from loops import double; print(double(21), len(double.stats.cache_hits))"
READ_ONLY = """
import os, tempfile
def refuse(*_, **__):
    raise PermissionError
tempfile.TemporaryFile = os.replace = refuse
"""
LATER_NUMBA = "from numba.core import caching; del caching.InTreeCacheLocator"


@pytest.fixture
def run(tmp_path):
    """Gives the result, and whether the code came from the cache."""
    (tmp_path / "loops.py").write_text(MODULE)
    variables = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": ""}

    def run(*preparations):
        command = [sys.executable, "-c", "\n".join([*preparations, USE])]
        result, hits = subprocess.check_output(command, cwd=tmp_path, env=variables).split()
        return int(result), hits == b"1"

    return run


def test_a_read_only_install_runs_and_uses_the_cache_that_it_came_with(run):
    assert [run(READ_ONLY), run(), run(READ_ONLY)] == [(42, False), (42, False), (42, True)]


def test_a_numba_without_those_classes_still_runs_and_caches_where_it_can(run):
    assert run(LATER_NUMBA, READ_ONLY) == (42, False)
    assert [run(LATER_NUMBA), run(LATER_NUMBA)] == [(42, False), (42, True)]
