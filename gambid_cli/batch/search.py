"""Searching a whole scene for templates, tile by tile."""

from collections.abc import Callable, Generator

from gambid_cli.arrays import Pixels
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.tiles import Tile, grid
from gambid_cli.matching.search import Found, Search
from gambid_cli.rasters.options import Window

_BYTES_PER_BLOCK_PIXEL = 160


def plan_tiles(search: Search, resources: Resources, cache: Callable[[int], int] = lambda rows: 0) -> Tiling:
    """Tiles are whole blocks of the search: one high and four wide, unless a size was asked for."""
    side = -(-(resources.tile or search.block) // search.block) * search.block
    fitted = Resources(resources.threads, resources.memory, side)
    tiling = fitted.tiling(search.scene, max(search.halo), _BYTES_PER_BLOCK_PIXEL * search.block**2 // side**2, cache)
    wide = not resources.tile and len(tiling.tiles) >= 16 * tiling.threads
    return Tiling(grid(search.scene, (side, 4 * side if wide else side)), tiling.threads, tiling.cache_bytes)


def search_tiles(
    read: Callable[[Window], Pixels], search: Search, tiling: Tiling, with_scores: bool = False
) -> Generator[tuple[Tile, Found], None, None]:
    def work(tile: Tile) -> tuple[Tile, Found]:
        rows, cols = search.around(tile.rows, tile.cols)
        pixels = read(Window(rows.start, cols.start, rows.stop - rows.start, cols.stop - cols.start))
        return tile, search.tile(pixels, tile.rows, tile.cols, with_scores)

    return in_order(work, tiling.tiles, tiling.threads)
