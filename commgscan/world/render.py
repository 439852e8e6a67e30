"""Scenes as text and as pictures."""

import math
from functools import cache
from importlib.resources import files
from string import ascii_letters
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from commgscan.concepts.vocabulary import COLORS, FACINGS, SHAPES, kind_in, spoken_order
from commgscan.world.state import COL_STEP, ROW_STEP

CELL_PIXELS = 64
DIMMING = 4  # With the lights out, brightness is divided by this.

# Mostly Okabe and Ito's palette, which colour-blind readers can tell apart.
_PAINTS = dict(
    zip(COLORS, ("#d55e00", "#0072b2", "#f0e442", "#009e73", "#663399", "#e69f00", "#56b4e9", "#000000"), strict=True)
)
_INITIALS = dict(zip(COLORS, "rbygpock", strict=True))
_GLYPHS = dict(zip(SHAPES, "●■▮◆▲✚★○", strict=True))
_ARROWS = dict(zip(FACINGS, "→↓←↑", strict=True))
# Each corner's distance from the centre, clockwise from the top at equal angles.
_CORNERS: dict[str, Any] = {"diamond": [1] * 4, "triangle": [1] * 3, "cross": [1, 0.3] * 4, "star": [1, 0.45] * 5}


def text(scene: dict[str, Any], grid_size: int) -> str:
    """One line a row. An object is its `symbol`, or a letter that a legend explains. A wall is ##."""
    cells = dict.fromkeys(map(tuple, scene.get("walls", ())), "##")
    # Letters go by the words, since the objects' own order gives the target away.
    labelled = sorted({symbol(thing) for thing in scene["objects"] if _undrawn(thing)})
    letters = {words: f" {ascii_letters[index % 52].swapcase()}" for index, words in enumerate(labelled)}
    cells |= {(thing["row"], thing["col"]): letters.get(symbol(thing), symbol(thing)) for thing in scene["objects"]}
    listener = scene["listener"]
    arrows = {(listener["row"], listener["col"]): _ARROWS[listener["facing"]]}
    lines = [
        " ".join(cells.get((row, col), " ·") + arrows.get((row, col), " ") for col in range(grid_size))
        for row in range(grid_size)
    ]
    lines += [f"{letter}: {words}" for words, letter in letters.items()]
    if "clauses" in scene:
        lines.append(f"finished: {scene.get('finished', 0)}")
    return "\n".join(lines)


def symbol(thing: dict[str, Any]) -> str:
    """An object as two characters, its colour's initial and its shape; or in words, if those do not say it all."""
    if _undrawn(thing):
        return " ".join(spoken_order(kind_in(thing)))
    return _INITIALS[thing["color"]] + _GLYPHS[thing["shape"]]


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """One with many more letters than Pillow's own."""
    return ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)


def picture(scene: dict[str, Any], grid_size: int, shading: list[float] | None = None) -> Image.Image:
    """The grid from above. `shading` darkens each object's cell, from 0 to 1, in the scene's order."""
    image = Image.new("RGB", (grid_size * CELL_PIXELS,) * 2, "white")
    pen = ImageDraw.Draw(image)
    for row, col in scene.get("walls", ()):
        pen.rectangle(_box({"row": row, "col": col}, 0.5, 0.5), fill="#4a3728")
    for thing, shade in zip(scene["objects"], shading or [0.0] * len(scene["objects"]), strict=True):
        if thing["row"] is not None:
            pen.rectangle(_box(thing, 0.5, 0.5), fill=(round(255 - 170 * shade),) * 3)
            _draw_object(pen, thing)
    for line in range(0, image.width + 1, CELL_PIXELS):
        edge = min(line, image.width - 1)
        pen.line([(edge, 0), (edge, image.height)], fill="#bbbbbb")
        pen.line([(0, edge), (image.width, edge)], fill="#bbbbbb")
    _draw_listener(pen, scene["listener"])
    for thing in scene["objects"]:
        if thing["row"] is not None and (words := _undrawn(thing)):
            _label(pen, thing, words)
    return image.point(lambda level: level // DIMMING) if scene.get("dark") else image


def sprite(color: str, shape: str, size: int) -> Image.Image:
    """One object on a blank cell."""
    image = Image.new("RGB", (CELL_PIXELS, CELL_PIXELS), "white")
    _draw_object(ImageDraw.Draw(image), {"row": 0, "col": 0, "color": color, "shape": shape, "size": size})
    return image


def _undrawn(thing: dict[str, Any]) -> list[str]:
    drawn = {"color": COLORS, "shape": SHAPES}
    return spoken_order({name: word for name, word in kind_in(thing).items() if word not in drawn.get(name, ())})


def _label(pen: ImageDraw.ImageDraw, thing: dict[str, Any], words: list[str]) -> None:
    """A word to a line, as large as the cell has room for."""
    widest = max(font(CELL_PIXELS).getlength(word) for word in words) / CELL_PIXELS
    size = max(1, int(min(12, (CELL_PIXELS - 4) / max(widest, 1.2 * len(words)))))
    style: dict[str, Any] = {"anchor": "mm", "align": "center", "spacing": 0, "stroke_width": 1, "stroke_fill": "white"}
    pen.multiline_text(_point(thing, 0, 0), "\n".join(words), "black", font(size), **style)


def _point(cell: dict[str, Any], across: float, down: float) -> tuple[float, float]:
    return (cell["col"] + 0.5 + across) * CELL_PIXELS, (cell["row"] + 0.5 + down) * CELL_PIXELS


def _box(cell: dict[str, Any], half_width: float, half_height: float) -> list[tuple[float, float]]:
    return [_point(cell, -half_width, -half_height), _point(cell, half_width, half_height)]


def _draw_object(pen: ImageDraw.ImageDraw, thing: dict[str, Any]) -> None:
    radius, shape = 0.18 + 0.06 * thing["size"], thing.get("shape")
    paint: dict[str, Any] = {"fill": _PAINTS.get(thing.get("color", ""), "#dddddd"), "outline": "black"}
    if shape not in SHAPES:
        pen.regular_polygon((*_point(thing, 0, 0), radius * CELL_PIXELS), 8, **paint)
    elif shape == "circle":
        pen.ellipse(_box(thing, radius, radius), **paint)
    elif shape == "ring":
        pen.ellipse(_box(thing, radius, radius), outline=paint["fill"], width=CELL_PIXELS // 8)
    elif shape == "square":
        pen.rectangle(_box(thing, radius, radius), **paint)
    elif shape == "cylinder":
        pen.rounded_rectangle(_box(thing, radius / 2, radius), radius * CELL_PIXELS / 3, **paint)
    else:
        polar = [(radius * far, math.tau * at / len(_CORNERS[shape])) for at, far in enumerate(_CORNERS[shape])]
        pen.polygon([_point(thing, far * math.sin(angle), -far * math.cos(angle)) for far, angle in polar], **paint)


def _draw_listener(pen: ImageDraw.ImageDraw, listener: dict[str, Any]) -> None:
    facing = FACINGS.index(listener["facing"])
    down, across = ROW_STEP[facing], COL_STEP[facing]
    corners = [(0.34, 0.0), (-0.26, 0.24), (-0.1, 0.0), (-0.26, -0.24)]
    points = [_point(listener, ahead * across - side * down, ahead * down + side * across) for ahead, side in corners]
    pen.polygon(points, fill="#cc79a7", outline="black")
