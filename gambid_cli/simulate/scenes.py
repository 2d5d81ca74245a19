"""Clean scenes of any size, drawn a window at a time."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import UsageError
from gambid_cli.simulate import SCENES
from gambid_cli.simulate.fields import Seed, cells, normal_field, substream

PERIOD = 512
"""`structure` and `texture` fill a square of this side, or the image if it is smaller, and repeat beyond it."""
LEAF_RADII = (2.0, 96.0)
LEAVES_PER_PIXEL = 0.08
WATER_DB, ROAD_DB, LAND_DB = -22.0, -17.0, -8.5

_SCENE_STREAM = 1000


def scene(name: str, size: int | Shape = PERIOD, seed: Seed = 0) -> Pixels:
    """A whole scene: linear backscatter for `sar`, grey levels from 1 to 255 for the others."""
    shape = (size, size) if isinstance(size, int) else size
    return render(name, shape, Window(0, 0, *shape), seed)


def render(name: str, shape: Shape, window: Window, seed: Seed = 0) -> Pixels:
    """One window of a scene of this shape."""
    if name not in SCENES:
        raise UsageError(f"unknown scene {name!r}; choose from {', '.join(SCENES)}")
    draw = {"structure": _structure, "texture": _texture, "dead-leaves": _dead_leaves, "sar": _sar}[name]
    return np.ascontiguousarray(draw(min(PERIOD, *shape), window, substream(seed, _SCENE_STREAM)), np.float32)


def _positions(window: Window) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = window.slices
    return np.arange(rows.start, rows.stop)[:, None], np.arange(cols.start, cols.stop)[None, :]


def _structure(side: int, window: Window, _: Seed) -> np.ndarray:
    """Flat areas, edges at every angle, a ramp, thin lines and dots. It has no random part."""
    row, col = (position % side for position in _positions(window))
    y, x = (row + 0.5) / side, (col + 0.5) / side
    grey = np.where(y + 0.25 * x < 0.62, 120.0, 70.0)

    def box(top: float, bottom: float, left: float, right: float) -> np.ndarray:
        return (top <= y) & (y < bottom) & (left <= x) & (x < right)

    grey[box(0.06, 0.34, 0.06, 0.34)] = 200
    grey[box(0.15, 0.25, 0.15, 0.25)] = 90
    radius = np.hypot(y - 0.22, x - 0.56)
    grey[radius < 0.15] = 40
    grey[radius < 0.06] = 170
    grey[(y < 0.34) & (np.abs(x - 0.86) < 0.36 * (y - 0.06))] = 230
    grey = np.where(box(0.86, 0.96, 0.06, 0.94), 20 + 220 * x, grey)
    for index, width in enumerate((1, 2, 3, 5, 8)):
        across = col - int((0.08 + 0.06 * index) * side)
        grey[(across >= 0) & (across < min(width, side / 32)) & box(0.44, 0.8, 0, 1)] = 220
        grey[np.hypot(y - 0.42, x - 0.48 - 0.1 * index) * side < min(width + 0.5, side / 32)] = 240
    for index, width in enumerate((1, 2, 3)):
        slant = np.abs(y + 0.8 * x - 1.0 - 0.07 * index) * side / np.hypot(1, 0.8)
        grey[(slant < width / 2) & box(0.52, 0.8, 0.4, 0.68)] = 190
    grey[np.abs(np.hypot(y - 0.66, x - 0.82) - 0.11) * side < 1.5] = 15
    grey[np.abs(y - 0.66) + np.abs(x - 0.82) < 0.07] = 150
    return grey


def _texture(side: int, window: Window, seed: Seed) -> np.ndarray:
    """Quadrants like the thesis's: flakes, flakes over a weave, a weave and a hide, clockwise from the top left."""
    row, col = _positions(window)
    coarse, medium, fine, bend, fibres = (
        normal_field(window, substream(seed, index), widths)
        for index, widths in enumerate([(5, 5), (2.2, 2.2), (0.9, 0.9), (9, 9), (0.7, 4)])
    )
    flakes = np.tanh(2.5 * coarse + medium) + 0.25 * medium + 0.15 * fine
    weave = 1.3 * np.sin(row * 0.52 + 0.5 * bend + np.pi * (col // 14)) * np.abs(np.sin(col * np.pi / 14)) ** 0.5
    weave += 0.4 * fibres
    hide = 1.9 * np.tanh(1.5 * np.abs(medium)) - 1.2 + 0.35 * fine + 0.2 * bend
    top, left = 2 * (row % side) < side, 2 * (col % side) < side
    relief = np.where(top, np.where(left, flakes, 0.6 * (flakes + weave)), np.where(left, hide, weave))
    return 128 + 120 * np.tanh(0.48 * relief)


def _dead_leaves(_: int, window: Window, seed: Seed) -> np.ndarray:
    """Shaded discs that hide each other, with radii of density r^-3: the statistics of a photograph."""
    smallest, largest = LEAF_RADII
    margin = int(largest) + 1
    leaves = []
    for cell, generator in cells(window.grown(margin, margin), seed, side=256):
        depth, row, col, size, grey, down, along = generator.random((7, int(LEAVES_PER_PIXEL * 256**2)))
        radius = (smallest**-2 + size * (largest**-2 - smallest**-2)) ** -0.5
        grey = 12 + 230 * grey
        shading = 0.4 * np.minimum(grey - 1, 255 - grey) / (radius + 1)
        centre = cell.row + 256 * row, cell.col + 256 * col
        leaves.append(np.stack([depth, *centre, radius, grey, (down - 0.5) * shading, (along - 0.5) * shading], 1))
    pile = np.concatenate(leaves)
    canvas = np.full((window.height, window.width), 128.0)
    _paint_leaves(canvas, window.row, window.col, pile[np.argsort(pile[:, 0], kind="stable")])
    # Sixteenths of a grey level hide the last bit, which vector and scalar code may round differently.
    return np.round(canvas * 16) / 16


@kernel
def _paint_leaves(canvas: np.ndarray, top: int, left: int, leaves: np.ndarray) -> None:
    for leaf in leaves:
        y, x, radius = leaf[1], leaf[2], leaf[3]
        for row in range(max(top, int(y - radius) - 2), min(top + canvas.shape[0], int(y + radius) + 2)):
            for col in range(max(left, int(x - radius) - 2), min(left + canvas.shape[1], int(x + radius) + 2)):
                cover = min(radius + 0.5 - np.sqrt((row - y) ** 2 + (col - x) ** 2), 1.0)
                if cover > 0:
                    grey = leaf[4] + leaf[5] * (row - y) + leaf[6] * (col - x)
                    canvas[row - top, col - left] += cover * (grey - canvas[row - top, col - left])


def _sar(side: int, window: Window, seed: Seed) -> np.ndarray:
    """Fields, woods, villages and roads, with a river, lakes, a stream two pixels wide, and point targets."""
    row, col = _positions(window)
    generator = np.random.default_rng(seed)
    table, phase = generator.random((256, 256), np.float32), generator.uniform(0, 2 * np.pi, 4)

    def chance(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
        return table[first & 255, second & 255]

    # Land is laid out on a tilted and slightly bent grid: strips, each cut into fields of its own length.
    u = np.floor(0.94 * col + (0.34 * row + 9 * np.sin(row / 97 + phase[0]))).astype(np.int32)
    v = np.floor(0.94 * row - (0.34 * col + 7 * np.sin(col / 83 + phase[1]))).astype(np.int32)
    strip = u // 40
    parcel = (v + 37 * strip) // (28 + (60 * chance(strip, 0)).astype(np.int32))
    use = chance(strip, parcel + 101)
    decibels = LAND_DB + 8 * (chance(strip, parcel) - np.float32(0.55))
    decibels = np.where(use > 0.88, -7 + 1.3 * normal_field(window, seed, (1.5, 1.5)), decibels)
    houses = (u % 8 < 4) & (v % 10 < 5) & (chance(u // 8, v // 10) > 0.35)
    decibels = np.where((use < 0.07) & houses, 8 * chance(v // 10, u // 8) - 2, decibels)

    y, x = row % (2 * side), col % (2 * side)
    river = np.abs(x - side * (0.68 + 0.09 * np.sin(row * 7 / side + phase[2])))
    lake = ((y / side - 0.76) / 0.15) ** 2 + ((x / side - 0.26) / 0.2) ** 2 + 0.15 * np.sin(col * 23 / side)
    stream = np.abs(y - side * (0.24 + 0.03 * np.sin(col * 11 / side + phase[3])))
    decibels[(river < 0.025 * side) | (stream < 1)] = WATER_DB
    decibels[(u % 240 < 3) | (v % 300 < 3)] = ROAD_DB
    decibels[lake < 1] = WATER_DB

    plot_row, plot_col = row // 64, col // 64
    rows, cols = np.nonzero((chance(plot_row, plot_col + 7) * 4096).astype(np.int32) == row % 64 * 64 + col % 64)
    strength = chance(plot_col[0, cols] + 13, plot_row[rows, 0])
    kept = strength > 0.6
    decibels[rows[kept], cols[kept]] = 8 + 40 * (strength[kept] - 0.6)
    return np.exp(decibels * np.float32(np.log(10) / 10))
