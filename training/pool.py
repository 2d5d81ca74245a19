"""Examples that other processes keep making. A graphics card learns ten times as fast as they can be made."""

import itertools
import math
import mmap
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

Maker = Callable[[Generator, int], dict[str, np.ndarray]]
"""Makes that many examples."""
LOT = 32
_LEAST_USES = 3
"""Once the pool is full, making examples any faster would only take the processor from the trainer."""

_inherited: tuple[Maker, np.ndarray]


class Pool:
    """The latest examples, each flattened into a row."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], lots: int, device: str) -> None:
        self._shapes, self._sizes = shapes, [math.prod(shape) for shape in shapes.values()]
        self.rows = torch.empty(lots, LOT, sum(self._sizes), device=device)
        self.lots_made = self._drawn = 0

    @property
    def wants_more(self) -> bool:
        return self.lots_made < len(self.rows) + self._drawn / LOT / _LEAST_USES

    def add(self, lot: np.ndarray) -> None:
        self.rows[self.lots_made % len(self.rows)].copy_(torch.from_numpy(lot))
        self.lots_made += 1

    def draw(self, count: int) -> dict[str, Tensor]:
        self._drawn += count
        rows = self.rows[: self.lots_made].flatten(0, 1)
        parts = rows[torch.randint(len(rows), (count,), device=rows.device)].split(self._sizes, 1)
        return {name: part.unflatten(1, shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}


@contextmanager
def pooled(make: Maker, lots: int, workers: int, device: str) -> Iterator[Callable[[int], dict[str, Tensor]]]:
    """Gives a function that draws a batch from the latest `lots`."""
    global _inherited
    pool = Pool({name: array.shape[1:] for name, array in make(np.random.default_rng(), LOT).items()}, lots, device)
    # Shared memory, since a pipe would cost the trainer most of its time.
    shape = 3 * workers, *pool.rows.shape[1:]
    trays = np.ndarray(shape, np.float32, mmap.mmap(-1, 4 * math.prod(shape)))
    _inherited = make, trays
    with multiprocessing.get_context("fork").Pool(workers) as processes:
        orders = (processes.apply_async(_fill, [tray]) for tray in itertools.cycle(range(len(trays))))
        waiting = deque(itertools.islice(orders, len(trays)))

        def draw(count: int) -> dict[str, Tensor]:
            while (pool.wants_more and waiting[0].ready()) or pool.lots_made * LOT < count:
                pool.add(trays[waiting.popleft().get()])
                waiting.append(next(orders))
            return pool.draw(count)

        yield draw


def _fill(tray: int) -> int:
    make, trays = _inherited
    np.concatenate([each.reshape(LOT, -1) for each in make(np.random.default_rng(), LOT).values()], 1, trays[tray])
    return tray
