"""A photo's figures are withheld for any of these reasons, until a person accepts them."""

from typing import NamedTuple


class Reason(NamedTuple):
    title: str
    advice: str


REASONS = {
    "too_small": Reason("Too few pixels", "Retake it from closer, or use the original file."),
    "grey": Reason("No colour", "Use a colour photo."),
    "blurred": Reason("Blurred", "Retake it in focus, with the camera held still."),
    "too_dark": Reason("Too dark", "Retake it in more light."),
    "too_bright": Reason("Overexposed", "Retake it without direct flash or sunlight."),
    "no_skin": Reason("No skin found", "Retake it with the skin filling more of the frame."),
    "unknown_scale": Reason(
        "Unknown scale", "The model learnt from crops. Crop the photo alike, or train on whole photos."
    ),
    "unfamiliar": Reason(
        "Unlike the training photos", "Check the outlines, and add such photos to the training data."
    ),
    "unstable": Reason("Unsure", "The model is unsure of much of the skin. Check the outlines."),
}
