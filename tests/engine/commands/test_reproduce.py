import re

import pytest
from click.testing import CliRunner

from gridgene.commands import reproduce
from gridgene.errors import InputError
from gridgene_site.cli import engine


def run(*words):
    return CliRunner().invoke(engine, [str(word) for word in words], catch_exceptions=False)


def shares(page, measure):
    """Our own figures in a row of the report's table. They carry one decimal."""
    cells = re.search(rf">{measure}</th>(.*?)</tr>", page)[1]
    return [float(share) for share in re.findall(r">(\d+\.\d)%<", cells)]


def assert_self_contained(page, plots):
    assert page.count('class="plotly-graph-div"') == plots
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)


def test_the_warning_report_shows_false_warnings_beside_the_published_accuracy(tmp_path, monkeypatch):
    pytest.importorskip("andes")
    monkeypatch.setattr(reproduce, "SMALL_EPISODES", (10, 6, 12))
    result = run("reproduce", "warning", "--small", "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert_self_contained(page, plots=4)
    assert "with 10 faults" in result.stdout
    assert "Tested on 6 later faults" in page
    assert shares(page, "States right, by 10-fold cross-validation")[0] > 85
    assert len(shares(page, "Healthy episodes warned")) == 2
    right = shares(page, "First warning names the right component")
    warned = shares(page, "Any warning before the fault")
    assert right[0] < warned[0]
    assert right[1] <= warned[1]


def test_the_diagnosis_report_reproduces_state_and_type_and_the_default_locates_best(tmp_path):
    result = run("reproduce", "diagnosis", "--small", "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert_self_contained(page, plots=4)
    assert "97.27%" in result.stdout
    assert min(shares(page, "Ideal: State right") + shares(page, "Ideal: Type right")) > 95
    svm, network, default = shares(page, "Realistic: Section exactly right")
    assert default > max(svm, network, 90)


def test_files_are_read_and_a_continuous_history_is_sent_to_the_backtest(tmp_path):
    run("simulate", "operation", "--duration", "5d", "--output", tmp_path)
    files = "--history", tmp_path / "history.csv", "--faults", tmp_path / "faults.csv"
    assert "together" in run("reproduce", "warning", *files).stderr
    with pytest.raises(InputError, match="gridgene backtest"):
        run("reproduce", "warning", *files, "--split", "2025-01-04", "--output", tmp_path / "report.html")
