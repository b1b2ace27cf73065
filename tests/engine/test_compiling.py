"""The cache of compiled loops, on a small copy of the engine's package."""

import os
import shutil
import subprocess
import sys

import pytest

from gridgene import compiling

FILES = {
    "__init__.py": "",
    "constants.py": "GAIN = 2\n",
    "inner.py": (
        "from gridgene import constants\nfrom gridgene.compiling import subroutine\n"
        "@subroutine\ndef amplified(x):\n    return constants.GAIN * x\n"
    ),
    "outer.py": (
        "from gridgene.compiling import kernel\nfrom gridgene.inner import amplified\n"
        "@kernel\ndef shifted(x):\n    return amplified(x) + 1\n"
    ),
}


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "gridgene"
    folder.mkdir()
    shutil.copy(compiling.__file__, folder)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def run(package, **environment):
    """The kernel's result for 10, and whether it came from the cache."""
    script = "from gridgene.outer import shifted; print(shifted(10), len(shifted.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    output = subprocess.check_output([sys.executable, "-Bc", script], cwd=package.parent, env=environment)
    return tuple(map(int, output.split()))


def test_a_kernel_is_cached_until_a_constant_that_it_imports_indirectly_changes(package):
    assert [run(package), run(package)] == [(21, False), (21, True)]
    (package / "constants.py").write_text("GAIN = 3\n")
    assert run(package) == (31, False)


def test_a_kernel_runs_where_no_folder_is_writable(package):
    """A file stands where each folder would be made, since permissions do not stop root."""
    blocked = package / "__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (21, False)
