"""Labels were drawn either on the upright photo or on its raw pixels, which an EXIF tag turns."""

from collections.abc import Sequence
from pathlib import Path

from ..photo.read import Header
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .drafts import Draft
from .shapes import Shape

LABEL_FRAMES = ("auto", "upright", "raw")
FRAME_REMEDY = (
    "Set DATASETS.LABEL_FRAME (--label-frame for `skinseg data`) to upright if the labelling tool showed "
    "them the right way up, or to raw if it ignored the rotation; then look at `skinseg data check`'s sheet."
)


def _evident_frame(
    header: Header, stated_size: tuple[int, int] | None, shapes: Sequence[Shape]
) -> str | None:
    """One photo's sizes and coordinates may prove its frame."""
    if header.size == header.raw_size:
        return None
    fits_upright = all(shape.fits(header.size) for shape in shapes)
    fits_raw = all(shape.fits(header.raw_size) for shape in shapes)
    if stated_size == header.size:
        return "upright" if fits_upright or not fits_raw else None
    # The raw size proves nothing: some tools take it from the file while the browser shows the photo upright.
    if fits_upright != fits_raw:
        return "upright" if fits_upright else "raw"
    return None


def _own_frame(draft: Draft, header: Header) -> str | None:
    if draft.frame or not draft.labels:
        return None
    if draft.usually_upright and (draft.canvas or draft.stated_size in (None, header.size)):
        return "upright"
    return _evident_frame(header, draft.stated_size, [shape for _, shape in draft.labels])


def settle_frames(
    source: Path, photos: Sequence[tuple[Draft, Header]], label_frame: str, notes: Notes
) -> list[str | None]:
    if label_frame not in LABEL_FRAMES:
        raise InputError(f"DATASETS.LABEL_FRAME is {label_frame!r}. Use one of {', '.join(LABEL_FRAMES)}.")
    evident = [_own_frame(draft, header) for draft, header in photos]
    # One tool wrote the file, so photos that agree on its habit speak for those that show nothing.
    habits = set(evident) - {None}
    habit = habits.pop() if len(habits) == 1 else None
    frames: list[str | None] = []
    for (draft, header), own in zip(photos, evident, strict=True):
        if header.orientation == 1 or not draft.labels:
            frames.append("upright")
        else:
            frames.append(draft.frame or (own or habit if label_frame == "auto" else label_frame))
    if unsettled := [draft.name for (draft, _), frame in zip(photos, frames, strict=True) if frame is None]:
        notes.problems.append(
            f"{source}: cannot tell which way up the labels are on photos with an EXIF rotation: "
            f"{some(unsettled)}. {FRAME_REMEDY}"
        )
    return frames
