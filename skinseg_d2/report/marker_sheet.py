"""A sheet of markers to print and cut out is drawn here."""

import io
from itertools import product
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..photo.markers import RULES, dictionary
from ..utils.errors import InputError
from ..utils.files import atomic_write

PAPERS_MM = {"a4": (210, 297), "letter": (215.9, 279.4)}
SIDES_MM = (6, 120)
DOTS = 24  # in a millimetre, so that the cells of a marker of whole millimetres are whole dots
BORDER, HEADING, GAP, CHECK_LINE = 15, 58, 4, 100


def write_marker_sheet(path: Path, marker_mm: float, paper: str) -> None:
    if not SIDES_MM[0] <= marker_mm <= SIDES_MM[1]:
        raise InputError(f"--marker-mm is {marker_mm:g}. Give a side from {SIDES_MM[0]} to {SIDES_MM[1]} mm.")
    width, height = PAPERS_MM[paper]
    sheet = Image.new("1", (round(width * DOTS), round(height * DOTS)), 1)
    _draw_heading(ImageDraw.Draw(sheet), marker_mm)
    pitch = marker_mm * (1 + 2 * RULES.margin_cells / RULES.cells) + GAP
    rows, columns = (int((room + GAP) / pitch) for room in (height - HEADING - BORDER, width - 2 * BORDER))
    for number, (row, column) in enumerate(product(range(rows), range(columns))):
        corner = round((BORDER + column * pitch) * DOTS), round((HEADING + row * pitch) * DOTS)
        sheet.paste(_card(number % len(dictionary().bytesList), marker_mm), corner)
    pdf = io.BytesIO()
    # With no dates in it, the same sheet is the same file.
    sheet.save(pdf, "PDF", resolution=DOTS * 25.4, title="Markers", creationDate=None, modDate=None)
    if path.exists() and path.read_bytes() != pdf.getvalue():
        raise InputError(f"{path} exists and would be overwritten. Choose another --out, or move it away.")
    with atomic_write(path) as file:
        file.write(pdf.getvalue())


def _draw_heading(draw: ImageDraw.ImageDraw, marker_mm: float) -> None:
    left = BORDER * DOTS
    draw.text((left, 14 * DOTS), f"Markers of {marker_mm:g} mm", font=ImageFont.load_default(6 * DOTS))
    advice = (
        f"Print at actual size (100 %) on matt paper. The line below must be {CHECK_LINE} mm long.\n"
        "Cut along the thin frames. Lay one marker flat beside the lesion and level with it.\n"
        "On an arm or leg, put it above or below the lesion, not around the side. Face it with the camera."
    )
    font = ImageFont.load_default(3.6 * DOTS)
    draw.multiline_text((left, 24 * DOTS), advice, font=font, spacing=1.5 * DOTS)
    base, end = 50 * DOTS, left + CHECK_LINE * DOTS
    draw.line((left, base, end, base), width=5)
    for x in range(left, end + 1, 10 * DOTS):
        draw.line((x, base - (4 if x in (left, end) else 2) * DOTS, x, base), width=5)
    draw.text((end + 3 * DOTS, base), f"{CHECK_LINE} mm", font=font, anchor="ls")


def _card(number: int, marker_mm: float) -> Image.Image:
    """A marker in its white margin, with its size and a frame to cut along."""
    side = round(marker_mm * DOTS)
    margin = round(side * RULES.margin_cells / RULES.cells)
    square = Image.fromarray(dictionary().generateImageMarker(number, side) > 0)
    card = ImageOps.expand(ImageOps.expand(square, margin, 1), 2, 0)
    # Small and far out, so that it is not taken for the square's edge.
    place, font = (card.width / 2, card.height - 0.14 * margin), ImageFont.load_default(0.36 * margin)
    ImageDraw.Draw(card).text(place, f"{marker_mm:g} mm", fill=0, font=font, anchor="ms")
    return card
