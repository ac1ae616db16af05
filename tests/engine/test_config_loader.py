import pytest

from skinseg_d2.config_loader import flatten, load_config
from skinseg_d2.utils.errors import InputError


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_text(text, encoding)
        return dict(flatten(load_config(tmp_path / "mine.yaml")))

    return read


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("SOLVER.BASE_LR", "1e-3", 0.001),
        ("SOLVER.BASE_LR", "1", 1.0),
        ("OUTPUT_DIR", "010", "010"),
        ("OUTPUT_DIR", "2024-01-02", "2024-01-02"),
        ("OUTPUT_DIR", "no", "no"),
        ("BCP.ENABLED", "yes", True),
        ("BCP.ENABLED", "FALSE", False),
        ("DATASETS.TRAIN", "a_train", ("a_train",)),
        ("DATASETS.TRAIN", '("a_train")', ("a_train",)),
        ("DATASETS.TRAIN", "[a_train, b_train]", ("a_train", "b_train")),
        ("INPUT.AUGMENT.ZOOM", "[0.5, 2]", (0.5, 2)),
    ],
)
def test_file_and_command_line_read_a_value_alike(key, text, value, load):
    assert load(f"{key}: {text}")[key] == value
    assert dict(flatten(load_config("acne/bcp_paper.yaml", [key, text])))[key] == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SOLVER:\n  MAX_ITERS: 5", "no key SOLVER.MAX_ITERS. Did you mean SOLVER.MAX_ITER"),
        ("solver:\n  max_iter: 5", "Did you mean SOLVER.MAX_ITER"),
        ("SOLVER:\n  MAX_ITER: 5\n  MAX_ITER: 6", "SOLVER.MAX_ITER is given twice"),
        ("SOLVER:\n  MAX_ITER: 0100", "SOLVER.MAX_ITER is '0100'"),
        ("SOLVER:\n  MAX_ITER: 1,200", "SOLVER.MAX_ITER is"),
        ("SOLVER:\n  MAX_ITER: 0", "1 or more"),
        ("SOLVER:\n  BASE_LR: 0,5", "SOLVER.BASE_LR is"),
        ("SOLVER:\n  STEPS: [soon]", "SOLVER.STEPS is"),
        ("INPUT.AUGMENT.ZOOM: (0,8, 1,5)", "INPUT.AUGMENT.ZOOM is"),
        ("BCP:\n  EMA_DECAY: 99", "from 0 to 1"),
        ("MODEL:\n  DEVICE: gpu", "Choose from"),
        ("_BASE_: mine.yaml", "its own _BASE_"),
        ("_BASE_: acne/bcp_lit.yaml", "Did you mean acne/bcp_lite.yaml"),
        ("SOLVER:\n\tMAX_ITER: 5", "not a config"),
        ("OUTPUT_DIR:", "OUTPUT_DIR is empty"),
        ("", "not a config"),
    ],
)
def test_mistake_gets_one_line(text, words, load):
    with pytest.raises(InputError) as error:
        load(text)
    assert words in str(error.value) and "\n" not in str(error.value)


def test_section_given_twice_loses_nothing(load):
    values = load("SOLVER:\n  MAX_ITER: 5\nSEED: 1\nSOLVER:\n  BASE_LR: 0.5")
    assert (values["SOLVER.MAX_ITER"], values["SOLVER.BASE_LR"]) == (5, 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_own_config_builds_on_a_bundled_one(encoding, load):
    expected = dict(flatten(load_config("acne/bcp_lite.yaml"))) | {"OUTPUT_DIR": "étude"}
    assert load("_BASE_: configs/acne/bcp_lite.yaml\r\nOUTPUT_DIR: étude\r\n", encoding) == expected
