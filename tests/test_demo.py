from dataclasses import replace

from skinseg_d2.demo import NOTICE, RECIPES, run_demo
from skinseg_d2.modeling import YolactPlusPlus

FEWEST_STEPS = {"SOLVER.MAX_ITER": 2, "SOLVER.IMS_PER_BATCH": 2, "BCP.PRETRAIN_ITERS": 1}


def start_from_lesion(model):
    """Two steps teach nothing, and the export's check needs some lesion."""
    model.head.class_layer.weight.data.zero_()
    model.semantic_class_layer.bias.data[1] = 10


def test_the_demo_ends_in_reports_that_say_synthetic_and_replaces_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DETECTRON2_DATASETS", "")
    monkeypatch.setattr(YolactPlusPlus, "start_from_priors", start_from_lesion)
    earlier = tmp_path / "1/psoriasis/report.html"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("mine")
    pictures = {"train": 4, "val": 1, "test": 1}
    recipes = tuple(replace(r, pictures=pictures, settings=r.settings | FEWEST_STEPS) for r in RECIPES)
    run_demo(tmp_path, recipes, patients_per_arm=1)

    ending = capsys.readouterr().out.rpartition(NOTICE)[2]
    for kind in ("psoriasis", "acne"):
        report = tmp_path / "2" / kind / "report.html"
        assert str(report) in ending
        assert "synthetic pictures: proves plumbing, not accuracy" in report.read_text("utf-8")
    trial = tmp_path / "2/trial/pasi.html"
    assert str(trial) in ending
    page = trial.read_text("utf-8")
    assert "proves plumbing, not accuracy" in page
    assert page.count("data:image/") == 2 * 3 * (4 + 1)
    assert str(tmp_path / "2/model.html") in ending
    assert "proves plumbing, not accuracy" in (tmp_path / "2/model.html").read_text("utf-8")
    assert list((tmp_path / "2/acne_run/samples").glob("mixed_*.jpg"))
    assert earlier.read_text() == "mine"
