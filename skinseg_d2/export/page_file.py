"""An exported model becomes one HTML file here, which measures photos in a browser and sends nothing."""

import gzip
import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

from ..report.page import environment
from ..structures.card import ModelCard
from .page_code import SOURCES, bundle, packages, staged_sources

PAGE_SUFFIX = ".html"
# The progress bar moves once a piece. A multiple of 3 needs no padding in base64.
PIECE_BYTES = 3 * 2**18
RUNTIME_LICENCES = ("LICENSE", "ThirdPartyNotices.txt")


def to_page(model: bytes, card: ModelCard) -> bytes:
    script, workers, runtime = _code()
    style = (SOURCES / "page.css").read_text("utf-8")
    policy = (
        f"default-src 'none'; script-src {_hash(script)} 'wasm-unsafe-eval'; style-src {_hash(style)}; "
        "worker-src blob:; img-src blob: data:; form-action 'none'; base-uri 'none'"
    )
    template = environment().from_string((SOURCES / "page.html").read_text("utf-8"))
    return template.render(
        card=card,
        policy=policy,
        style=style,
        script=script,
        workers=workers,
        payloads={"runtime": runtime, "model": _pieces(model)},
        # The runtime's npm package carries neither, and its Python package does.
        runtime_licences=[(files("onnxruntime") / name).read_text("utf-8") for name in RUNTIME_LICENCES],
        zip_licence=(packages() / "@zip.js/zip.js/LICENSE").read_text("utf-8"),
    ).encode(errors="replace")


@cache
def _code() -> tuple[str, dict[str, str], list[str]]:
    runtime = packages() / "onnxruntime-web/dist/ort-wasm-simd-threaded.wasm"
    with staged_sources() as folder:
        workers = {name: bundle(folder, f"{name}.js") for name in ("model_worker", "file_worker")}
        return bundle(folder, "main.js"), workers, _pieces(runtime.read_bytes())


def _pieces(data: bytes) -> list[str]:
    packed = gzip.compress(data, compresslevel=6, mtime=0)
    return [b64encode(packed[at : at + PIECE_BYTES]).decode() for at in range(0, len(packed), PIECE_BYTES)]


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
