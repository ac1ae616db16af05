import shutil
import subprocess
import sys
import zipfile
from email import message_from_string
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An unpacked wheel, built by way of the source distribution from a copy of the checkout."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in ("skinseg_d2", "configs"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(target)
    return target


def test_the_wheel_holds_the_whole_package_and_the_configs(installed):
    configs = {"configs" / path for path in files_under(ROOT / "configs")}
    assert files_under(installed / "skinseg_d2") == files_under(ROOT / "skinseg_d2") | configs
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["skinseg_d2"]


def test_pip_is_never_asked_for_detectron2_and_for_torch_only_to_train(installed):
    metadata = message_from_string(next(installed.glob("*.dist-info/METADATA")).read_text())
    requirements = metadata.get_all("Requires-Dist")
    assert not [line for line in requirements if "detectron2" in line]
    assert {line.partition("; ")[2] for line in requirements if line.startswith(("torch", "timm"))} == {
        'extra == "train"'
    }


def test_the_wheels_command_runs_on_the_standard_library_alone(installed):
    # -S leaves out site-packages, and with it torch and the editable install of the checkout.
    command = [sys.executable, "-S", "-m", "skinseg_d2", "--help"]
    assert "predict" in subprocess.check_output(command, cwd=installed, text=True)
