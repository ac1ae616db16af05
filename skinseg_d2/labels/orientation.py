"""Labels were drawn either on the upright photo or on its raw pixels, which an EXIF tag turns."""

from collections.abc import Sequence

from ..photo.read import Header
from .shapes import Shape

LABEL_FRAMES = ("auto", "upright", "raw")
FRAME_REMEDY = (
    "Set DATASETS.LABEL_FRAME (--label-frame for `skinseg data`) to upright if the labelling tool showed "
    "them the right way up, or to raw if it ignored the rotation; then look at `skinseg data check`'s sheet."
)


def evident_frame(header: Header, stated_size: tuple[int, int] | None, shapes: Sequence[Shape]) -> str | None:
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
