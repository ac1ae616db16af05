"""Pictures of skin are drawn here with exact labels, for the demo, the tests and the benchmarks."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ..photo.classes import NORMAL_SKIN
from ..photo.masks import BoxMask
from ..photo.rle import encode_rle
from ..structures.findings import Size
from ..utils.files import write_json

Kind = Literal["psoriasis", "acne"]
Outline = np.ndarray  # (points, 2): x and y

SKIN_TONES = np.array([(246, 216, 196), (230, 186, 154), (200, 150, 112), (156, 108, 76), (104, 70, 52)])
BACKDROPS = np.array(
    [(226, 230, 236), (96, 140, 186), (78, 142, 134), (52, 58, 72), (150, 156, 164), (176, 200, 170)]
)
CLEAR_EVERY = 6  # One picture in so many has no lesion.


def write_synthetic_dataset(
    folder: Path, kind: Kind, counts: Mapping[str, int], size: Size, seed: int = 0
) -> None:
    """Write `<split>.json` and `images/`, with `counts[split]` pictures of `size` (height, width)."""
    kinds = {"psoriasis": (_draw_psoriasis, ["psoriasis", NORMAL_SKIN]), "acne": (_draw_acne, ["acne"])}
    draw, class_names = kinds[kind]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for split, count in counts.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for number in range(1, count + 1):
            rng = np.random.default_rng([seed, zlib.crc32(split.encode()), number])
            picture, objects = draw(rng, size, clear=number % CLEAR_EVERY == 0)
            name = f"{split}_{number:04d}.jpg"
            _photograph(rng, picture).save(folder / "images" / name, quality=92)
            images.append({"id": number, "file_name": name, "height": size[0], "width": size[1]})
            for labelled in objects:
                annotations.append({"id": len(annotations) + 1, "image_id": number, **labelled})
        coco = {
            "info": {"description": f"Synthetic {kind} pictures drawn by skinseg. They show no real person."},
            "images": images,
            "annotations": annotations,
            "categories": [{"id": label, "name": name} for label, name in enumerate(class_names, 1)],
        }
        write_json(folder / f"{split}.json", coco)


def _draw_psoriasis(
    rng: np.random.Generator, size: Size, clear: bool
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    limb, roundness = _limb(rng, size)
    skin = _skin(rng, size)
    outlines = _scatter(rng, limb, 0 if clear else int(rng.integers(1, 7)), (0.05, 0.16), roughness=0.13)
    plaques, objects = _label_lesions(outlines, size)

    short = min(size)
    _blend(skin, skin * (0.9, 0.52, 0.6) + (14, 0, 6), _blur(plaques, short / 300))
    flakes = _noise(rng, size, short / 110) + 0.7 * _noise(rng, size, short / 25) + rng.uniform(-0.6, 0.4)
    inner = np.clip(_blur(plaques, short / 90) * 3 - 2, 0, 1)
    _blend(skin, np.array([232, 222, 220]), 0.65 * inner * np.clip(flakes, 0, 1))

    picture = _backdrop(rng, size)
    picture *= 1 - 0.55 * _blur(limb, short / 30)[..., None]
    _blend(picture, skin * (0.6 + 0.4 * roundness[..., None]), _blur(limb, 0.7))
    normal = BoxMask.tight(limb & ~plaques)
    return picture, [*objects, _annotation(2, encode_rle(normal, size), normal)]


def _draw_acne(rng: np.random.Generator, size: Size, clear: bool) -> tuple[np.ndarray, list[dict[str, Any]]]:
    short, everywhere = min(size), np.ones(size, bool)
    picture = _skin(rng, size) * (0.92 + 0.07 * _noise(rng, size, short / 2.5))[..., None]
    # Moles, which are not labelled, keep a model from marking every dark spot.
    moles = int(rng.integers(0, 4))
    outlines = _scatter(
        rng, everywhere, moles + (0 if clear else int(rng.integers(3, 13))), (0.02, 0.05), roughness=0.05
    )
    shrunk = [(outline + outline.mean(0)) / 2 for outline in outlines[:moles]]
    _blend(picture, picture * (0.55, 0.48, 0.45), _blur(_label_lesions(shrunk, size)[0], 0.8))

    spots, objects = _label_lesions(outlines[moles:], size)
    redness = 0.65 * _blur(spots, short / 200) + 0.35 * _blur(spots, short / 55)
    _blend(picture, picture * (0.96, 0.52, 0.58) + (10, 0, 0), redness * rng.uniform(0.75, 1))
    heads = _label_lesions([(outline + 3 * outline.mean(0)) / 4 for outline in outlines[moles::3]], size)[0]
    _blend(picture, np.array([240, 224, 190]), 0.8 * _blur(heads, short / 250))
    return picture, objects


def _limb(rng: np.random.Generator, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """A bent, tapering limb across the frame: its mask, and its relief from 0 at the edge to 1."""
    short, angle = min(size), rng.uniform(0, 2 * np.pi)
    centre = np.array(size) * rng.uniform(0.38, 0.62, 2)
    rows, columns = (
        ((np.arange(side) - middle) / short).astype(np.float32)
        for side, middle in zip(size, centre, strict=True)
    )
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = columns * cos + rows[:, None] * sin, rows[:, None] * cos - columns * sin
    across -= rng.uniform(-0.25, 0.25) * np.hypot(along, 0.2)
    radius = rng.uniform(0.2, 0.32) * (
        1 + 0.3 * np.tanh(along) + 0.08 * np.sin(5 * along + rng.uniform(0, 7))
    )
    relief = 1 - (across / radius) ** 2
    return relief > 0, np.sqrt(relief.clip(0))


def _skin(rng: np.random.Generator, size: Size) -> np.ndarray:
    depth = rng.uniform(0, len(SKIN_TONES) - 1)
    tone = np.array(
        [np.interp(depth, range(len(SKIN_TONES)), channel) for channel in SKIN_TONES.T], np.float32
    )
    flush = _noise(rng, size, min(size) / 7)[..., None] * np.array([0.008, 0.022, 0.022], np.float32)
    return tone * (1 + flush + 0.014 * _noise(rng, size, 2)[..., None])


def _backdrop(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Creased cloth: plain, striped or checked."""
    light = 1 + 0.08 * _noise(rng, size, min(size) / 2) - 0.07 * np.abs(_noise(rng, size, min(size) / 5))
    rows, columns = np.ogrid[: size[0], : size[1]]
    angle, frequency = rng.uniform(0, np.pi), rng.uniform(25, 90) / min(size)
    for turn in angle + np.pi / 2 * np.arange(rng.integers(0, 3)):
        wave = np.sin(frequency * (columns * np.cos(turn) + rows * np.sin(turn)), dtype=np.float32)
        light += 0.05 * np.clip(4 * wave, -1, 1)
    return (rng.choice(BACKDROPS) + rng.normal(0, 8, 3)).astype(np.float32) * light[..., None]


def _scatter(
    rng: np.random.Generator, allowed: np.ndarray, count: int, radii: tuple[float, float], roughness: float
) -> list[Outline]:
    """Up to `count` blobs inside `allowed` that do not touch. `radii` are shares of the shorter side."""
    room = cv2.distanceTransform(np.pad(allowed, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    places = rng.integers(0, room.shape, (400, 2))[:, ::-1]
    clearance = room[places[:, 1], places[:, 0]] - 2
    angles, orders = np.linspace(0, 2 * np.pi, 48, endpoint=False), np.arange(2, 8)[:, None]
    outlines = []
    for share in np.sort(rng.uniform(*radii, count))[::-1]:
        radius = max(share * min(room.shape), 2.5)
        fits = np.flatnonzero(clearance >= radius)
        if fits.size:
            waves = (
                rng.uniform(0, 3, orders.shape)
                / orders
                * np.sin(orders * angles + rng.uniform(0, 7, orders.shape))
            )
            reach = 1 + roughness * waves.sum(0)
            centre = places[fits[0]]
            outlines.append(centre + (radius * reach / reach.max() * [np.cos(angles), np.sin(angles)]).T)
            clearance = np.minimum(clearance, np.linalg.norm(places - centre, axis=1) - radius - 2)
    return outlines


def _label_lesions(outlines: list[Outline], size: Size) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """All the outlines' pixels, as COCO rasterises them, and an annotation for each."""
    union, objects = np.zeros(size, bool), []
    for outline in outlines:
        polygons = [outline.round(1).ravel().tolist()]
        pixels = np.ascontiguousarray(coco_mask.decode(coco_mask.frPyObjects(polygons, *size))[..., 0], bool)
        union |= pixels
        objects.append(_annotation(1, polygons, BoxMask.tight(pixels)))
    return union, objects


def _annotation(label: int, segmentation: object, mask: BoxMask) -> dict[str, Any]:
    return {
        "category_id": label,
        "segmentation": segmentation,
        "bbox": mask.coco_box,
        "area": mask.area,
        "iscrowd": 0,
    }


def _photograph(rng: np.random.Generator, picture: np.ndarray) -> Image.Image:
    """Add a camera's exposure, white balance and grain."""
    gain = (rng.uniform(0.9, 1.08) * rng.uniform(0.97, 1.03, 3)).astype(np.float32)
    grain = 1.5 * rng.standard_normal((*picture.shape[:2], 1), np.float32)
    return Image.fromarray((picture * gain + grain).clip(0, 255).astype(np.uint8))


def _noise(rng: np.random.Generator, size: Size, grain: float) -> np.ndarray:
    """Smooth noise of about unit deviation, with features `grain` pixels wide."""
    coarse = rng.standard_normal([int(side / max(grain, 1)) + 2 for side in size], np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def _blur(mask: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)


def _blend(picture: np.ndarray, colour: np.ndarray, opacity: np.ndarray) -> None:
    picture += (colour.astype(np.float32) - picture) * opacity[..., None]
