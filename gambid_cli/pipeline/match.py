"""Searching one layer for templates, tile by tile."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Image
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.hits import Hit, Shortlist
from gambid_cli.matching.search import Found, Search
from gambid_cli.noise.model import Noise
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.resources import Resources, Tiling
from gambid_cli.pipeline.threads import in_order

_BYTES_PER_BLOCK_PIXEL = 160


@dataclass(frozen=True)
class Query:
    criterion: str = "glr"
    top: int | None = None
    false_alarms: float | None = None
    inverted: bool = False


class Matcher:
    """A search made ready. The templates are in the layer's linear unit."""

    def __init__(self, image: Image, layer: LayerPlan, templates: Mapping[str, Pixels], query: Query) -> None:
        if not layer.is_signal or layer.is_empty:
            raise InputError(f"{image.name}: has nothing to search ({layer.copied}); give an image with data")
        self._image, self._layer, self._query = image, layer, query
        self.noise = layer.noise or Noise("none")
        """A clean image is searched like any other."""
        domain = Domain(query.criterion, self.noise.variance, layer.working_level)
        working = [(name, self.noise.to_working(pixels)) for name, pixels in templates.items()]
        self._search = Search(working, domain, layer.shape, query.inverted)

    def run(
        self,
        resources: Resources,
        watch: Callable[[Window, Pixels | None], None] = lambda tile, scores: None,
        with_scores: bool = False,
    ) -> list[Hit]:
        """`watch` is told of each tile in turn and, `with_scores`, of the best score centred on each of its pixels."""
        image, search, tiling = self._image, self._search, self._tiling(resources)
        shortlist = Shortlist(search, self._query.top, self._query.false_alarms)

        def work(tile: Window) -> Found:
            return search.tile(self.noise.to_working(self._layer.read(image, search.around(tile))), tile, with_scores)

        with image.caching(tiling.cache_bytes), closing(in_order(work, tiling.tiles, tiling.threads)) as results:
            for tile, found in zip(tiling.tiles, results, strict=True):
                shortlist.add(found)
                watch(tile, found.scores)
        return shortlist.hits()

    def _tiling(self, resources: Resources) -> Tiling:
        """Tiles are whole blocks of the search: one high and four wide, unless a size was asked for."""
        search, cache = self._search, partial(self._image.cache_bytes, [self._layer.layer])
        side = -(-(resources.tile or search.block) // search.block) * search.block
        working = _BYTES_PER_BLOCK_PIXEL * search.block**2 // side**2
        tiling = replace(resources, tile=side).tiling(search.scene, max(search.halo), working, cache)
        wide = not resources.tile and len(tiling.tiles) >= 16 * tiling.threads
        return replace(tiling, tiles=Window.whole(search.scene).tiles(side, 4 * side if wide else side))
