import json
import sys
from types import SimpleNamespace

import pytest

from skinseg_d2.bench.measure import Measurement, run_process
from skinseg_d2.cli import main
from skinseg_d2.utils import timing
from skinseg_d2.utils.timing import time_in_turn


def test_callables_take_turns_and_warm_up_is_not_counted(monkeypatch):
    spent = []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    first, second = iter([100, 1, 2, 9]), iter([200, 30, 10, 20])
    work = {"first": lambda: spent.append(next(first)), "second": lambda: spent.append(next(second))}
    assert time_in_turn(work, repeats=3) == {"first": 2, "second": 20}
    assert spent == [100, 200, 1, 30, 2, 10, 9, 20]


def test_peak_memory_is_the_childs_own():
    ballast = b"x" * 200_000_000
    cost = run_process([sys.executable, "-c", "print(len(b'x' * 60_000_000))"])
    assert 60 < cost.peak_mb < len(ballast) / 2e6


def test_a_failed_process_shows_its_output():
    with pytest.raises(ChildProcessError, match="42"):
        run_process([sys.executable, "-c", "print(6 * 7); raise SystemExit(1)"])


@pytest.fixture
def small_suites(monkeypatch):
    suites = {
        "dcn": lambda: [Measurement("forward", 6.5, "×", "against plain")],
        "predict": lambda model: [Measurement(model.name, 1234.5, "MB")],
    }
    for name, function in suites.items():
        monkeypatch.setitem(sys.modules, f"skinseg_d2.bench.{name}", SimpleNamespace(measure=function))


def test_bench_passes_over_a_suite_that_lacks_its_model(small_suites, capsys):
    assert main(["bench", "dcn", "predict"]) == 0
    printed = capsys.readouterr()
    assert "| dcn   | forward     | 6.5 × | against plain |" in printed.out
    assert "Passing over predict" in printed.err


def test_bench_hands_on_the_model_and_writes_json(small_suites, tmp_path):
    assert main(["bench", "predict", "--model", str(tmp_path), "--json", str(tmp_path / "out.json")]) == 0
    stored = json.loads((tmp_path / "out.json").read_text())
    assert stored["suites"]["predict"] == [
        {"name": tmp_path.name, "value": 1234.5, "unit": "MB", "detail": ""}
    ]
    assert stored["machine"]["threads"] >= 1


@pytest.mark.parametrize(
    ("words", "message"), [(["dnc"], "no suite dnc"), (["--model", "gone"], "gone does")]
)
def test_bench_refuses_bad_arguments_before_measuring(words, message, capsys):
    assert main(["bench", *words]) == 1
    assert message in capsys.readouterr().err
