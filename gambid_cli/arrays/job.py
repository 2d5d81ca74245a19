"""What is asked for an array, and carrying that out in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gambid_cli.core.array_image import ArrayImage, as_float32
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Hints, Layer
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.pipeline.denoise import denoise
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.plan import Plan, make_plan
from gambid_cli.pipeline.resources import Resources
from gambid_cli.pipeline.settings import Settings

Index = tuple[int, ...]
"""A plane's place along the axes before rows and columns."""
Fetch = Callable[[Index, Window], np.ndarray]


@dataclass(frozen=True)
class ArrayJob:
    settings: Settings
    resources: Resources
    unit: str | None = None
    nodata: float | None = None
    matrix: bool = False
    labels: Sequence[Hints] = ()
    """What names and attributes say: of every plane, or of each place along the last axis before the rows."""

    def check(self, shape: tuple[int, ...]) -> None:
        if len(shape) == 3 and shape[2] <= 4 < shape[0]:
            raise InputError(f"the shape {shape} has its channels last; pass numpy.moveaxis(image, -1, 0)")
        if (self.settings.stack or self.settings.volume) and len(shape) < 3:
            raise InputError(f"the shape {shape} has no axis of dates or slices; pass (dates, rows, columns)")
        if self.matrix and shape[:-2] not in ((4,), (9,)):
            raise InputError(f"the shape {shape} is no matrix; pass its 4 or 9 real elements along the first axis")

    def images(self, array: Any, fetch: Fetch | None = None) -> list[JobImage]:
        """The whole array, or each date of a stack. With `fetch`, the array gives only its shape and type."""
        array = np.broadcast_to(np.zeros((), array.dtype), array.shape) if fetch else array
        whole = JobImage(self, array, "the image", (), fetch)
        if not self.settings.stack or self.matrix:
            return [whole]
        return [JobImage(self, date, f"image {number}", (number,), fetch) for number, date in enumerate(array)]

    def run(self, array: np.ndarray) -> Pixels:
        self.check(array.shape)
        images = self.images(array)
        plan, result = make_plan(images, self.settings), as_float32(array)

        def put(layer: LayerPlan, part: Window, linear: Pixels) -> None:
            paste(result[images[layer.image].place(layer.layer)][part.slices], layer.to_output(linear))

        denoise(plan, images, self.resources, lambda layer, part, filtered: put(layer, part, filtered.after))
        for layer in only_converted(plan):
            put(layer, Window.whole(layer.shape), layer.read(images[layer.image]))
        return result


class JobImage(ArrayImage):
    def __init__(self, job: ArrayJob, array: np.ndarray, name: str, date: Index, fetch: Fetch | None) -> None:
        super().__init__(array, name, job.unit, job.nodata, bool(job.settings.volume), job.matrix)
        self._labels, self._date, self._fetch = job.labels, date, fetch

    def place(self, layer: Layer) -> Index:
        """In the job's array."""
        return *self._date, *self.index(layer)

    def hints(self, layer: Layer) -> Hints:
        own = super().hints(layer)
        if not self._labels:
            return own
        label = self._labels[self.place(layer)[-1] if len(self._labels) > 1 else 0]
        return replace(label, name=own.name, claims=own.claims or label.claims, may_hold_fill=own.may_hold_fill)

    def _part(self, layer: Layer, window: Window | None) -> np.ndarray:
        if self._fetch is None:
            return super()._part(layer, window)
        return self._fetch(self.place(layer), window or Window.whole(self.array.shape))


def only_converted(plan: Plan) -> Iterator[LayerPlan]:
    """The layers that are not filtered, but still change their unit."""
    return (layer for layers in plan.layers for layer in layers if layer.copied and layer.is_converted)


def paste(onto: Pixels, result: Pixels) -> None:
    """Nodata and fill stay as they came."""
    np.copyto(onto, result, where=~np.isnan(result))
