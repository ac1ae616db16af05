"""ACNE04-v2 is one COCO-like file in which a lesion is a centre and a radius."""

from pathlib import Path

from ...utils.notes import Notes
from ..coco import read_images
from ..documents import id_key, json_objects, read_json
from ..drafts import Draft
from ..locate import PhotoFolder
from ..shapes import circle_points, parse_shape

CLASS_NAME = "acne"


def read_acne04(source: Path, photos: PhotoFolder, notes: Notes) -> tuple[list[Draft], list[str]]:
    document = read_json(source)
    drafts = read_images(source, json_objects(source, document, "images"), photos, notes)
    for place, annotation in enumerate(json_objects(source, document, "annotations"), 1):
        try:
            draft = drafts[id_key(annotation["image_id"])]
            x, y = map(float, annotation["coordinates"])
            # The centre is a pixel's index, and a polygon's coordinates are of pixels' corners.
            shape = parse_shape(circle_points(x + 0.5, y + 0.5, max(float(annotation["radius"]), 0)))
        except (KeyError, TypeError, ValueError):
            notes.problems.append(
                f'{source}: annotation {annotation.get("id", place)} needs a listed "image_id", '
                '"coordinates" [x, y] and a "radius". Mend or remove it.'
            )
            continue
        if draft:
            draft.usually_upright = True
            draft.labels.append((CLASS_NAME, shape))
    return [draft for draft in drafts.values() if draft], [CLASS_NAME]
