"""A photo must be in colour, sharp and well exposed to be measured."""

import cv2
import numpy as np

from .pixels import shrink

# Photos are judged at about the size that a model sees them, so that the limits hold for any camera.
JUDGED_SIDE = 512
MIN_SHARPNESS = 0.15
# Of 255. The brightest twentieth of well-lit dark skin is far above this.
MIN_HIGHLIGHT = 60
WHITE = 248
MAX_WHITE_SHARE = 0.25
# Of 255, between a pixel's channels. The most colourful twentieth of any skin is far above this.
MIN_COLOUR = 6
TWENTIETH = 0.05


def sharpness(grey: np.ndarray) -> float:
    """Returns how much of the strongest edges' slope a slight blur removes, 0–1: little, if they are soft
    already.

    It is a ratio, so smooth skin and dim light do not count as blur. The worse axis counts, for camera shake.
    """
    denoised = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.0)
    shares = []
    for order in (1, 0), (0, 1):
        slope = cv2.Sobel(denoised, -1, *order)
        softened = cv2.GaussianBlur(slope, (13, 13), 2.0)
        # Fourth powers, so that a few real edges outweigh a frame of noise.
        before, after = cv2.norm(slope * slope), cv2.norm(softened * softened)
        shares.append(1 - (after / before) ** 0.5 if before else 0.0)
    return min(shares)


def photo_faults(pixels: np.ndarray, labels: np.ndarray) -> list[str]:
    """Returns the faults, as keys of `REASONS`, of RGB `pixels` with a label map of any size."""
    grey = shrink(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), JUDGED_SIDE)
    height, width = grey.shape
    # Exposure is judged on the body, since backdrops are often black or white; failing that, mid-frame.
    body = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST)
    levels = cv2.calcHist([grey], [0], body, [256], [0, 256])
    if levels.sum() < 0.05 * grey.size:
        middle = grey[height // 4 : height - height // 4, width // 4 : width - width // 4]
        levels = cv2.calcHist([middle], [0], None, [256], [0, 256])
    levels = levels / levels.sum()
    faults: dict[str, object] = {
        "blurred": sharpness(grey) < MIN_SHARPNESS,
        "too_dark": levels[MIN_HIGHLIGHT:].sum() < TWENTIETH,
        "too_bright": levels[WHITE:].sum() > MAX_WHITE_SHARE,
    }
    is_exposed = not (faults["too_dark"] or faults["too_bright"])  # Black and white have no colour either.
    sample = pixels[:: max(len(pixels) // 64, 1), :: max(pixels.shape[1] // 64, 1)]
    faults["grey"] = (
        is_exposed and np.mean(np.ptp(sample.transpose(2, 0, 1).copy(), 0) >= MIN_COLOUR) < TWENTIETH
    )
    return [name for name, found in faults.items() if found]
