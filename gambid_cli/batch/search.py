"""Searching a whole scene for templates, tile by tile."""

from collections.abc import Generator, Mapping

from gambid_cli.arrays import Pixels
from gambid_cli.batch.inspection import Inspection
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.tiles import Tile, grid
from gambid_cli.errors import InputError
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.search import Found, Search
from gambid_cli.noise.model import Noise
from gambid_cli.rasters.options import Window

_BYTES_PER_BLOCK_PIXEL = 160


def noise_of(band: Inspection) -> Noise:
    """A clean image is searched like any other."""
    return band.noise or Noise("none")


def prepare_search(band: Inspection, templates: Mapping[str, Pixels], criterion: str, inverted: bool) -> Search:
    """The templates are in the band's linear unit."""
    if not band.reading.is_signal or band.copied == "no valid pixel":
        raise InputError(f"{band.reading.source.path}: has nothing to search ({band.copied}); give an image with data")
    noise = noise_of(band)
    domain = Domain(criterion, noise.variance, band.reading.level if band.copied else band.band.level)
    return Search(
        [(name, noise.to_working(pixels)) for name, pixels in templates.items()], domain, band.shape, inverted
    )


def plan_tiles(band: Inspection, search: Search, resources: Resources) -> Tiling:
    """Tiles are whole blocks of the search: one high and four wide, unless a size was asked for."""
    side = -(-(resources.tile or search.block) // search.block) * search.block
    fitted = Resources(resources.threads, resources.memory, side)
    working = _BYTES_PER_BLOCK_PIXEL * search.block**2 // side**2
    tiling = fitted.tiling(search.scene, max(search.halo), working, band.reading.source.cache_bytes)
    wide = not resources.tile and len(tiling.tiles) >= 16 * tiling.threads
    return Tiling(grid(search.scene, (side, 4 * side if wide else side)), tiling.threads, tiling.cache_bytes)


def search_tiles(
    band: Inspection, search: Search, tiling: Tiling, with_scores: bool = False
) -> Generator[tuple[Tile, Found], None, None]:
    def work(tile: Tile) -> tuple[Tile, Found]:
        rows, cols = search.around(tile.rows, tile.cols)
        pixels = band.read(Window(rows.start, cols.start, rows.stop - rows.start, cols.stop - cols.start))
        return tile, search.tile(noise_of(band).to_working(pixels), tile.rows, tile.cols, with_scores)

    return in_order(work, tiling.tiles, tiling.threads)
