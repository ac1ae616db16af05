"""Drawn scenes of a marker beside a lesion of known size show how far areas err, on flat and curved skin."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..photo.markers import RULES, dictionary, find_scale
from ..photo.masks import BoxMask
from ..photo.pixels import encode_jpeg
from ..photo.read import Photo
from .measure import Measurement

MARKER_MM = 30
SKIN, LESION = (220, 170, 140), (220, 20, 20)
TEXELS_PER_MM, REACH_MM = 6, 100
SCENES = 100
LIMB_RADII_MM = {"trunk": 150, "thigh": 80, "forearm": 40}


@dataclass(frozen=True)
class Scene:
    """The lesion is an ellipse at the origin. Places and sizes are millimetres along the skin.

    With a `radius`, the skin is a cylinder along y, and the marker bends with it.
    """

    axes: tuple[float, float] = (20, 12)
    markers: tuple[tuple[float, float, float], ...] = ((0, 45, MARKER_MM),)  # x, y, side
    tilt: float = 0
    tilt_direction: float = 0
    roll: float = 0
    distance: float = 250
    radius: float = 0
    blur: float = 1
    noise: float = 3
    linear_light: bool = True
    size: tuple[int, int] = (720, 960)

    @property
    def area_cm2(self) -> float:
        return np.pi * self.axes[0] * self.axes[1] / 100

    def draw(self, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Returns the RGB photo, as a JPEG leaves it, and the lesion's true mask."""
        x, y = self._places()
        columns, rows = ((place + REACH_MM) * TEXELS_PER_MM - 0.5 for place in (x, y))
        # A pixel averages the skin that it covers.
        skin = cv2.GaussianBlur(self._skin(), (0, 0), 0.4 * TEXELS_PER_MM * self.distance / self._focal)
        pixels = cv2.remap(skin, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # A lens blurs light, and so moves edges toward black; resizing blurs the stored values.
        gamma = 2.2 if self.linear_light else 1
        light = cv2.GaussianBlur(cv2.pow(pixels.astype(np.float32), gamma), (0, 0), self.blur)
        grain = np.random.default_rng(seed).standard_normal((*self.size, 1), np.float32) * self.noise
        jpeg = encode_jpeg((cv2.pow(light, 1 / gamma) + grain).clip(0, 255).astype(np.uint8), 90)
        photo = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        assert photo is not None
        return photo, np.hypot(x / self.axes[0], y / self.axes[1]) <= 1

    @property
    def _focal(self) -> float:
        return 0.8 * self.size[1]  # in pixels, as a phone's main camera has

    def _skin(self) -> np.ndarray:
        skin = cv2.merge([np.full((2 * REACH_MM * TEXELS_PER_MM,) * 2, value, np.uint8) for value in SKIN])
        centre = REACH_MM * TEXELS_PER_MM - 0.5
        cv2.ellipse(skin, ((centre, centre), tuple(2 * TEXELS_PER_MM * a for a in self.axes), 0), LESION, -1)
        for number, (x, y, side) in enumerate(self.markers):
            cells = np.pad(
                dictionary().generateImageMarker(number + int(self.roll) % 40, RULES.cells),
                1,
                constant_values=255,
            )
            width = round(side * TEXELS_PER_MM * len(cells) / RULES.cells)
            card = cv2.resize(cells.clip(25, 235), (width, width), interpolation=cv2.INTER_NEAREST_EXACT)
            left, top = (round((place + REACH_MM) * TEXELS_PER_MM - width / 2) for place in (x, y))
            skin[top : top + width, left : left + width] = card[..., None]
        return skin

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Finds where each pixel's ray meets the skin."""
        tilt, direction, roll = np.radians([self.tilt, self.tilt_direction, self.roll])
        turn = cv2.Rodrigues(tilt * np.array([np.cos(direction), np.sin(direction), 0]))[0]
        turn = (turn @ cv2.Rodrigues(np.array([0, 0, roll]))[0]).astype(np.float32)
        height, width = self.size
        u, v = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) / self._focal for n in (width, height))
        dx, dy, dz = (row[0] * u + row[1] * v[:, None] + row[2] for row in turn)
        ox, oy, oz = -self.distance * turn[:, 2]
        if not self.radius:
            along = -oz / np.maximum(dz, 1e-3)
            return (ox + along * dx).astype(np.float32), (oy + along * dy).astype(np.float32)
        oz -= self.radius
        a, b, c = dx**2 + dz**2, ox * dx + oz * dz, ox**2 + oz**2 - self.radius**2
        along = (-b - np.sqrt(np.maximum(b**2 - a * c, 0))) / a
        x = self.radius * np.arctan2(ox + along * dx, -oz - along * dz)
        return np.where(b**2 > a * c, x, REACH_MM).astype(np.float32), (oy + along * dy).astype(np.float32)


def random_scene(seed: int, radius: float = 0, around_limb: bool = False) -> Scene:
    """The lesion is 10–50 mm across, and the marker's card lies 2–15 mm from it."""
    rng = np.random.default_rng(seed)
    axes = rng.uniform(5, 25, 2)
    gap = MARKER_MM * 2 / 3 + rng.uniform(2, 15)
    around_limb = around_limb if radius else rng.random() < 0.5
    x, y = (axes[0] + gap, 0) if around_limb else (0, axes[1] + gap)
    return Scene(
        axes=(axes[0], axes[1]),
        markers=((x, y, MARKER_MM),),
        tilt=rng.uniform(0, 35),
        tilt_direction=rng.uniform(0, 360),
        roll=rng.uniform(0, 360),
        distance=rng.uniform(220, 350),
        radius=radius,
        blur=rng.uniform(0.5, 2),
        noise=rng.uniform(1, 8),
        linear_light=rng.random() < 0.5,
    )


def area_error(scene: Scene, seed: int = 0) -> float | None:
    """The error is a signed share of the true area, with a perfect outline, or None for no area."""
    pixels, lesion = scene.draw(seed)
    area = find_scale(Photo(pixels, scene.size), MARKER_MM).area_cm2(BoxMask.tight(lesion))
    return None if area is None else area / scene.area_cm2 - 1


def measure(scenes: int = SCENES) -> list[Measurement]:
    cases = {"flat skin": (0, False)}
    for limb, radius in LIMB_RADII_MM.items():
        cases[f"{limb}, marker along it"] = radius, False
        cases[f"{limb}, marker around it"] = radius, True
    measurements = []
    for name, case in cases.items():
        found = [area_error(random_scene(seed, *case), seed) for seed in range(scenes)]
        errors = 100 * np.array([error for error in found if error is not None] or [np.nan])
        detail = (
            f"95th percentile {np.percentile(abs(errors), 95):.1f} %, bias {np.median(errors):+.1f} %; "
            f"no area in {found.count(None)} of {scenes}"
        )
        measurements.append(Measurement(f"median area error, {name}", np.median(abs(errors)), "%", detail))
    return measurements
