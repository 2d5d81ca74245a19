"""Layers kept as bare rows in one file."""

import os
from pathlib import Path

import numpy as np

from gambid_cli.core.window import Window


class Scratch:
    """Pages and strips must be written in order, and tiles come in any."""

    def __init__(self, path: Path, shapes: list[tuple[int, int]], dtype: np.dtype, offset: int = 0) -> None:
        self._shapes, self._dtype, self._offset = shapes, dtype, offset
        self._starts = np.cumsum([0] + [rows * cols for rows, cols in shapes]).tolist()
        self._file = open(path, "w+b")  # noqa: SIM115 (closed by `close`)

    def write(self, index: int, row: int, col: int, values: np.ndarray) -> None:
        whole_rows = values.shape[1] == self._shapes[index][1]
        for offset, line in enumerate([values] if whole_rows else values):
            self._seek(index, row + offset, col)
            self._file.write(line.tobytes())

    def read(self, index: int, row: int, rows: int) -> np.ndarray:
        self._seek(index, row, 0)
        data = self._file.read(rows * self._shapes[index][1] * self._dtype.itemsize)
        return np.frombuffer(data, self._dtype).reshape(rows, -1)

    def read_window(self, index: int, window: Window) -> np.ndarray:
        if window.width == self._shapes[index][1]:
            return self.read(index, window.row, window.height)
        values = np.empty(window.shape, self._dtype)
        for row, line in enumerate(values, window.row):
            self._seek(index, row, window.col)
            self._file.readinto(line)
        return values

    def close(self) -> None:
        self._file.close()

    def _seek(self, index: int, row: int, col: int) -> None:
        pixel = self._starts[index] + row * self._shapes[index][1] + col
        self._file.seek(self._offset + pixel * self._dtype.itemsize, os.SEEK_SET)
