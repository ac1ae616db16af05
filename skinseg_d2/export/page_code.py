"""The page's scripts are checked and bundled here, with the pinned packages that npm fetches once."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ..utils.cache import cache_folder
from ..utils.errors import InputError
from ..utils.files import file_digest, write_json
from .page_rules import page_rules

SOURCES = Path(__file__).parent / "page"


def packages() -> Path:
    """The result is a `node_modules` folder in the user's cache."""
    folder = cache_folder("page") / file_digest(SOURCES / "package.json")[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            shutil.copyfile(SOURCES / "package.json", folder / "package.json")
            options = ("--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
            try:
                _run(folder, "npm", "install", *options)
            except ChildProcessError as error:
                raise InputError(
                    f"npm could not fetch the page's runtime, which needs the network once. {error}"
                ) from None
            (folder / "complete").touch()
    return folder / "node_modules"


@contextmanager
def staged_sources() -> Iterator[Path]:
    """Within the block, a copy of the scripts lies beside `rules.json` and finds the packages above it."""
    with TemporaryDirectory(dir=packages().parent) as scratch:
        for source in (*SOURCES.rglob("*.js"), *SOURCES.glob("*.json")):
            copy = scratch / source.relative_to(SOURCES)
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, copy)
        write_json(Path(scratch, "rules.json"), page_rules())
        yield Path(scratch)


def bundle(folder: Path, entry: str) -> str:
    """The module `entry` of the staged `folder` becomes one classic script."""
    # A page opened from disk can start no module worker, and the runtime wants some address for itself.
    return _run(folder, "esbuild", entry, "--bundle", "--minify", '--define:import.meta.url="blob:"')


def check_scripts(reformat: bool = False) -> None:
    with staged_sources() as folder:
        scripts = map(str, SOURCES.rglob("*.js"))
        _run(folder, "prettier", "--write" if reformat else "--check", *scripts)
        _run(folder, "tsc", "--pretty", "false")


def _run(folder: Path, program: str, *words: str) -> str:
    # Node.js lies beside Python in an environment that may not be activated.
    places = [folder.parent / "node_modules/.bin", Path(sys.executable).parent, *os.get_exec_path()]
    path = os.pathsep.join(map(str, places))
    if not (found := shutil.which(program, path=path)):
        raise InputError(f"A page is built with Node.js, and {program} is missing. Run `make env`.")
    done = subprocess.run(
        [found, *words], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise ChildProcessError(f"{program} said:\n{(done.stdout + done.stderr).strip()}")
    return done.stdout
