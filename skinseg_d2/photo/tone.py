"""Apparent skin tone. It depends on the lighting, and is no Fitzpatrick type."""

import cv2
import numpy as np

# Each name with the individual typology angle, in degrees, above which it applies.
TONES = {"very light": 55, "light": 41, "intermediate": 28, "tan": 10, "brown": -30, "dark": -np.inf}


def typology_angle(skin: np.ndarray) -> float:
    """ITA = atan((L* − 50) / b*) of the median of sRGB uint8 pixels (N, 3)."""
    lightness, _, yellowness = np.median(
        cv2.cvtColor(skin[None] / np.float32(255), cv2.COLOR_RGB2Lab)[0], axis=0
    )
    # Bluish light can make b* negative, where the plain formula would call the palest skin dark.
    return float(np.degrees(np.arctan2(lightness - 50, max(yellowness, 0))))


def apparent_tone(skin: np.ndarray) -> str:
    angle = typology_angle(skin)
    return next(name for name, lowest in TONES.items() if angle > lowest)
