"""Label Studio's JSON export is a list of tasks. It is the only one of its exports with brush strokes."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ...photo.masks import BoxMask
from ...photo.read import MAX_PIXELS, SUFFIXES, find_files
from ...utils.errors import InputError
from ...utils.notes import Notes
from ..documents import read_json
from ..drafts import Draft
from ..locate import PhotoFolder
from ..shapes import Shape, box_shape, ellipse_shape, mask_shape, parse_shape, point_shape


def read_label_studio(source: Path, photos: PhotoFolder, notes: Notes) -> tuple[list[Draft], list[str]]:
    drafts = []
    for file in find_files(source, [".json"]) if source.is_dir() else [source]:
        document = read_json(file)
        tasks = document if isinstance(document, list) else [document]
        if not all(isinstance(task, dict) and "data" in task for task in tasks):
            raise InputError(
                f'{file}: not a list of Label Studio\'s tasks. Export as "JSON", not "JSON-MIN".'
            )
        for task in tasks:
            with notes.collect():
                where = f"{file}, task {task.get('id')}"
                try:
                    drafts.append(_read_task(task, photos))
                except InputError as error:
                    raise InputError(f"{where}: {error}") from None
                except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
                    raise InputError(f"{where}: a region is damaged ({error}). Draw it again.") from None
    return drafts, sorted({name for draft in drafts for name, _ in draft.labels}, key=str.casefold)


def _read_task(task: dict, photos: PhotoFolder) -> Draft:
    """A task's predictions are passed over: a person who accepts them makes them an annotation."""
    texts = [str(value) for value in task["data"].values()]
    links = [text for text in texts if any(suffix in text.lower() for suffix in SUFFIXES)]
    path = photos.find(task["data"].get("image") or (links or texts)[0])
    done = [entry for entry in task.get("annotations") or [] if not entry.get("was_cancelled")]
    done = [entry for entry in done if entry.get("ground_truth")] or done
    if len(done) > 1:
        raise InputError(
            f"{path.name} has {len(done)} annotations. Mark one as ground truth, or delete the rest."
        )
    draft = Draft(path, photos.name(path), usually_upright=True, blank="clear" if done else None)
    regions: dict[object, dict] = defaultdict(dict)
    for place, result in enumerate(done[0]["result"] if done else []):
        if "original_width" in result:  # A shape and its label may be two results with one id.
            draft.stated_size = int(result["original_height"]), int(result["original_width"])
            regions[result.get("id", place)] |= result["value"]
    for value in regions.values():
        names = [name for key, names in value.items() if key.endswith("labels") for name in names]
        if not names or draft.stated_size is None:
            raise ValueError("it has no label")
        draft.labels.append((names[0], _read_shape(value, draft.stated_size)))
    return draft


def _read_shape(value: dict, size: tuple[int, int]) -> Shape:
    """Coordinates are percentages of the photo's sides."""
    if "rle" in value:
        alpha = _brush_alpha(bytes(value["rle"]), size)
        return mask_shape(BoxMask.tight(alpha > alpha.max() // 2), size)
    scale = np.array(size[::-1]) / 100
    if "points" in value:
        return parse_shape((np.array(value["points"], float) * scale).ravel().tolist())
    if "x" not in value:
        raise ValueError("it is not a brush, polygon, ellipse, rectangle or point")
    x, y = scale * (value["x"], value["y"])
    if "radiusX" in value:
        across, down = scale * (value["radiusX"], value["radiusY"])
        return ellipse_shape(x, y, across, down, value.get("rotation", 0))
    if "height" in value:
        return box_shape(x, y, *scale * (value["width"], value["height"]))
    return point_shape(x, y)


def _brush_alpha(data: bytes, size: tuple[int, int]) -> np.ndarray:
    """The stream has a header and then runs of RGBA values, each of one value repeated or of all listed."""
    position = 0

    def take(bits: int) -> int:
        nonlocal position
        start, position = position // 8, position + bits
        if position > 8 * len(data):
            raise ValueError("its brush strokes are cut short")
        return int.from_bytes(data[start : -(-position // 8)]) >> -position % 8 & (1 << bits) - 1

    total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * size[0] * size[1] or total > 4 * MAX_PIXELS:
        raise ValueError("its brush strokes are not the size of the photo")
    alpha = np.zeros(total // 4, np.uint8)
    done = 0
    while done < total:
        is_repeat = take(1)
        length = take(length_bits[take(2)]) + 1
        for run in [length] if is_repeat else [1] * length:
            if level := take(value_bits):
                alpha[done // 4 : (done + run) // 4] = min(level, 255)
            done += run
    return alpha.reshape(size)
