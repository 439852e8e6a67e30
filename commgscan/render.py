"""Scenes as text and as pictures."""

from typing import Any

from PIL import Image, ImageDraw

from commgscan.vocabulary import FACINGS
from commgscan.world.state import COL_STEP, ROW_STEP

CELL_PIXELS = 64

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PAINTS = {"red": "#d55e00", "blue": "#0072b2", "yellow": "#f0e442", "green": "#009e73"}
_GLYPHS = {"circle": "●", "square": "■", "cylinder": "▮", "diamond": "◆"}
_ARROWS = dict(zip(FACINGS, "→↓←↑", strict=True))


def text(scene: dict[str, Any], grid_size: int) -> str:
    """One line a row. An object is its colour's initial and its shape; the listener is an arrow."""
    cells = {(thing["row"], thing["col"]): thing["color"][0] + _GLYPHS[thing["shape"]] for thing in scene["objects"]}
    listener = scene["listener"]
    arrows = {(listener["row"], listener["col"]): _ARROWS[listener["facing"]]}
    return "\n".join(
        " ".join(cells.get((row, col), " ·") + arrows.get((row, col), " ") for col in range(grid_size))
        for row in range(grid_size)
    )


def picture(scene: dict[str, Any], grid_size: int, shading: list[float] | None = None) -> Image.Image:
    """The grid from above. `shading` darkens each object's cell, from 0 to 1, in the scene's order."""
    image = Image.new("RGB", (grid_size * CELL_PIXELS,) * 2, "white")
    pen = ImageDraw.Draw(image)
    for thing, shade in zip(scene["objects"], shading or [0.0] * len(scene["objects"]), strict=True):
        if thing["row"] is not None:
            pen.rectangle(_box(thing, 0.5, 0.5), fill=(round(255 - 170 * shade),) * 3)
            _draw_object(pen, thing)
    for line in range(0, image.width + 1, CELL_PIXELS):
        edge = min(line, image.width - 1)
        pen.line([(edge, 0), (edge, image.height)], fill="#bbbbbb")
        pen.line([(0, edge), (image.width, edge)], fill="#bbbbbb")
    _draw_listener(pen, scene["listener"])
    return image


def _point(cell: dict[str, Any], across: float, down: float) -> tuple[float, float]:
    return (cell["col"] + 0.5 + across) * CELL_PIXELS, (cell["row"] + 0.5 + down) * CELL_PIXELS


def _box(cell: dict[str, Any], half_width: float, half_height: float) -> list[tuple[float, float]]:
    return [_point(cell, -half_width, -half_height), _point(cell, half_width, half_height)]


def _draw_object(pen: ImageDraw.ImageDraw, thing: dict[str, Any]) -> None:
    radius = 0.18 + 0.06 * thing["size"]
    paint: dict[str, Any] = {"fill": _PAINTS[thing["color"]], "outline": "black"}
    if thing["shape"] == "circle":
        pen.ellipse(_box(thing, radius, radius), **paint)
    elif thing["shape"] == "square":
        pen.rectangle(_box(thing, radius, radius), **paint)
    elif thing["shape"] == "cylinder":
        pen.rounded_rectangle(_box(thing, radius / 2, radius), radius * CELL_PIXELS / 3, **paint)
    else:
        corners = [_point(thing, radius * col, radius * row) for row, col in zip(ROW_STEP, COL_STEP, strict=True)]
        pen.polygon(corners, **paint)


def _draw_listener(pen: ImageDraw.ImageDraw, listener: dict[str, Any]) -> None:
    facing = FACINGS.index(listener["facing"])
    down, across = ROW_STEP[facing], COL_STEP[facing]
    corners = [(0.28, 0.0), (-0.2, 0.2), (-0.2, -0.2)]
    points = [_point(listener, ahead * across - side * down, ahead * down + side * across) for ahead, side in corners]
    pen.polygon(points, fill="#cc79a7", outline="black")
