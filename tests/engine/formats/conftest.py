import pytest

from gridgene.formats import opendss
from gridgene.formats.opendss import child
from gridgene.formats.opendss.extraction import extract


@pytest.fixture
def opendss_in_process(monkeypatch):
    """The child's own code, without the second that it takes to start one."""

    def solve(script):
        child.run(script)
        return extract(script)

    monkeypatch.setattr(opendss, "_solve_in_child", solve)
