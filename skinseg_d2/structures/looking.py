"""A network looks at a whole photo, then at its skin if that is small, then closely at small lesions.

Each choice follows from what the photo shows, never from how many pixels it has. Boxes are x1, y1, x2, y2 in
shares of a frame.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..photo.read import Photo
from .findings import CERTAIN, Detection, Findings, Size
from .framing import Framing, Network
from .postprocessing import class_probabilities, lesion_probability
from .subject import WHOLE, in_pixels, subject_box

# A lesion under this share of a window has too few cells of the network's output to be drawn well.
SMALL_LESION = 0.01
FAINT = 0.3
# Small lesions are worth a closer look where they are this much of all lesion, or this many.
SMALL_SHARE, SMALL_COUNT = 0.25, 4
ZOOM = 1.75  # Two windows then span a side, with the usual overlap.
CLOSE_WEIGHT = 0.75
REACH = 7  # pixels of the working frame


def look(photo: Photo, framing: Framing, class_names: Sequence[str], network: Network) -> Findings:
    findings = framing.scan(photo.pixels, photo.size, network)
    if not framing.follows_subject:
        return findings
    subject = WHOLE
    if NORMAL_SKIN in class_names:
        is_skin = class_probabilities(findings, len(class_names)).sum(0) > CERTAIN // 2
        if (box := subject_box(is_skin, photo.size[1] / photo.size[0])) is not None:
            size = framing.working_size(size_of(box, photo.size))
            subject = _on_whole_pixels(box, size)
            findings = framing.scan_at(cut_out(photo, subject, size), size, network)
    if (box := _around_small_lesions(findings, class_names, framing.window)) is not None:
        height, width = size_of(box, (round(findings.size[0] * ZOOM), round(findings.size[1] * ZOOM)))
        size = max(height, framing.window), max(width, framing.window)
        in_photo = np.tile(subject[:2], 2) + box * np.tile(subject[2:] - subject[:2], 2)
        close = framing.scan_at(cut_out(photo, in_photo, size), size, network)
        findings = _refined(findings, close, box, class_names, framing.window)
    return findings if subject is WHOLE else _in_whole_photo(findings, subject)


def size_of(box: np.ndarray, size: Size) -> Size:
    return max(round((box[3] - box[1]) * size[0]), 1), max(round((box[2] - box[0]) * size[1]), 1)


def cut_out(photo: Photo, box: np.ndarray, at_least: Size) -> np.ndarray:
    """The pixels in `box` are decoded finely enough to give `at_least`, if the photo has that many."""
    height, width = np.ceil(at_least / (box[2:] - box[:2])[::-1]).astype(int).tolist()
    pixels = photo.covering((height, width)).pixels
    x1, y1, x2, y2 = in_pixels(box, pixels.shape)
    return pixels[y1:y2, x1:x2]


def _on_whole_pixels(box: np.ndarray, size: Size) -> np.ndarray:
    """The box moves a little, until it is exactly `size` pixels of a frame that its findings fit."""
    sides = np.array(size[::-1])
    frame = (sides / (box[2:] - box[:2])).round()
    low = np.minimum((box[:2] * frame).round(), frame - sides)
    return np.concatenate([low, low + sides]) / np.tile(frame, 2)


def _patches(planes: np.ndarray, class_names: Sequence[str], windows: float) -> tuple[np.ndarray, ...]:
    """Returns the numbered patches of faint lesion in so many `windows`, their boxes, and which are small."""
    is_lesion = lesion_probability(planes, count_lesion_classes(class_names)) > FAINT * CERTAIN
    _, numbers, patches, _ = cv2.connectedComponentsWithStats(is_lesion.view(np.uint8))
    is_small = patches[:, cv2.CC_STAT_AREA] < SMALL_LESION * is_lesion.size / windows
    is_small[0] = False
    return numbers, patches, is_small


def _around_small_lesions(findings: Findings, class_names: Sequence[str], window: int) -> np.ndarray | None:
    planes = class_probabilities(findings, len(class_names))
    _, patches, is_small = _patches(planes, class_names, np.prod(findings.size) / window**2)
    small = patches[is_small]
    if len(small) < SMALL_COUNT and small[:, 4].sum() <= SMALL_SHARE * patches[1:, 4].sum():
        return None
    frame = np.array(planes.shape[:0:-1])
    low, high = small[:, :2].min(0) / frame, (small[:, :2] + small[:, 2:4]).max(0) / frame
    # Along each side one window serves where it leaves them some context; otherwise all of the side is seen.
    one = window / ZOOM / np.array(findings.size[::-1])
    sides = np.where(high - low < 0.8 * one, one, 1)
    low = ((low + high - sides) / 2).clip(0, 1 - sides)
    return np.concatenate([low, low + sides])


def _refined(
    wide: Findings, close: Findings, box: np.ndarray, class_names: Sequence[str], window: int
) -> Findings:
    """The close look counts only at small lesions. Without context, it takes broad texture for plaque."""
    x1, y1, x2, y2 = edges = box * np.tile(wide.size[::-1], 2)
    planes = detections = None
    if wide.probabilities is not None and close.probabilities is not None:
        planes = np.stack([cv2.resize(plane, wide.size[::-1]) for plane in wide.probabilities])
        left, top, right, bottom = in_pixels(box, wide.size)
        finer = planes.copy()
        for inside, plane in zip(finer[:, top:bottom, left:right], close.probabilities, strict=True):
            inside[:] = cv2.resize(plane, inside.shape[::-1])
        near = np.zeros(wide.size, np.uint8)
        for one in (planes, finer):
            numbers, _, is_small = _patches(one, class_names, near.size / window**2)
            near |= is_small[numbers]
        is_near = cv2.dilate(near, np.ones((REACH, REACH), np.uint8)) > 0
        blended = CLOSE_WEIGHT * finer[:, is_near] + (1 - CLOSE_WEIGHT) * planes[:, is_near]
        planes[:, is_near] = blended.round()
    if wide.detections is not None and close.detections is not None:

        def is_close(found: Detection) -> bool:
            is_small = np.prod(found.box[2:] - found.box[:2]) < SMALL_LESION * window**2
            centre = (found.box[:2] + found.box[2:]) / 2
            is_inside = (centre >= edges[:2]).all() and (centre <= edges[2:]).all()
            return bool(found.class_index < count_lesion_classes(class_names) and is_small and is_inside)

        scale = np.array([(x2 - x1) / close.size[1], (y2 - y1) / close.size[0]] * 2)
        detections = [found for found in wide.detections if not is_close(found)]
        detections += filter(is_close, (found.moved(x1, y1, scale) for found in close.detections))
        detections.sort(key=lambda found: -found.score)
    return replace(wide, detections=detections, probabilities=planes)


def _in_whole_photo(findings: Findings, box: np.ndarray) -> Findings:
    """The frame grows around the subject, so that a lesion keeps its size in pixels."""
    height, width = findings.size
    size = round(height / (box[3] - box[1])), round(width / (box[2] - box[0]))
    left, top = round(box[0] * size[1]), round(box[1] * size[0])
    planes = None
    if findings.probabilities is not None:
        planes = np.zeros((len(findings.probabilities), *size), np.uint8)
        for whole, plane in zip(planes, findings.probabilities, strict=True):
            whole[top : top + height, left : left + width] = cv2.resize(plane, (width, height))
    detections = findings.detections and [found.moved(left, top) for found in findings.detections]
    return replace(findings, size=size, detections=detections, probabilities=planes, subject=box)
