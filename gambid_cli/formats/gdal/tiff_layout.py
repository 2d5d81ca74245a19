"""How an output TIFF is cut up and compressed. The defaults are what ImageJ, OpenCV, SNAP and a bare tifffile read."""

import math
from collections.abc import Mapping

from rasterio.enums import ColorInterp

from gambid_cli.errors import UsageError
from gambid_cli.formats.profile import Profile

BLOCK = 256
_THREADED_PIXELS = 1 << 20
_INTERLEAVED_BYTES = 16 << 20
_RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]
_CODEC_OPTIONS = {
    "ZLEVEL": ("DEFLATE", "LERC_DEFLATE"),
    "ZSTD_LEVEL": ("ZSTD", "LERC_ZSTD"),
    "LZMA_PRESET": ("LZMA",),
    "JPEG_QUALITY": ("JPEG",),
    "WEBP_LEVEL": ("WEBP",),
    "QUALITY": ("JPEG", "WEBP"),
    "MAX_Z_ERROR": ("LERC", "LERC_DEFLATE", "LERC_ZSTD"),
}


def tiff_options(profile: Profile, asked: Mapping[str, str]) -> dict[str, str]:
    """The creation options of a GeoTIFF, with those that were `asked` for on top."""
    rows, cols = profile.grid.shape
    codec, plain = _codec(asked), not profile.grid.is_georeferenced
    tiled = asked.get("TILED", "NO" if plain and "BLOCKXSIZE" not in asked else "YES")
    is_tiled = tiled.upper() in ("YES", "TRUE", "ON", "1")
    # Bands come one after another, so interleaved tiles must wait in the cache.
    may_wait = not is_tiled or rows * cols * len(profile.bands) * profile.dtype.itemsize <= _INTERLEAVED_BYTES
    interleaved = codec in ("JPEG", "WEBP") or (plain and may_wait and profile.structure.get("INTERLEAVE") == "PIXEL")
    grey = "MINISWHITE" if profile.structure.get("MINISWHITE") and not profile.is_png else "MINISBLACK"
    options = {
        "COMPRESS": codec,
        "BIGTIFF": "IF_SAFER",
        "INTERLEAVE": "PIXEL" if interleaved and len(profile.bands) <= 4 else "BAND",
        "PHOTOMETRIC": "RGB" if [band.colour for band in profile.bands[:3]] == _RGB else grey,
        "BLOCKYSIZE": str(16 * math.ceil(min(BLOCK**2 / cols, rows) / 16)),
    }
    if is_tiled:
        height, width = (min(BLOCK, 16 * math.ceil(side / 16)) for side in (rows, cols))
        if width == cols and cols % 32 == 0:
            width //= 2  # Readers take a tile as wide as the image for a strip.
        options |= {"BLOCKYSIZE": str(height), "BLOCKXSIZE": str(width)}
    if codec in ("ZSTD", "DEFLATE"):  # Higher levels cost half as much again, and gain nothing on floats.
        options["ZSTD_LEVEL" if codec == "ZSTD" else "ZLEVEL"] = "1"
    # A predictor saves a tenth of the size. Whatever reads Zstandard has it, but many other readers do not.
    if codec == "ZSTD" and "NBITS" not in asked:
        options["PREDICTOR"] = "3" if profile.dtype.kind == "f" else "2"
    # Writers take turns, so GDAL's own threads must do the compressing. Strips are written one file at a time.
    threads = profile.options.threads // (profile.options.outputs if is_tiled else 1)
    if threads > 1 and codec != "NONE" and rows * cols * len(profile.bands) > _THREADED_PIXELS:
        options["NUM_THREADS"] = str(threads)
    # rasterio checks a GeoTIFF's tiling under these names, in lower case.
    return {key.lower(): value for key, value in {**options, **asked, "TILED": "YES" if is_tiled else "NO"}.items()}


def cog_options(profile: Profile) -> dict[str, str]:
    codec = _codec(profile.creation)
    options = {"COMPRESS": codec, "BIGTIFF": "IF_SAFER", "OVERVIEW_RESAMPLING": "AVERAGE"}
    options["NUM_THREADS"] = str(profile.options.threads)
    if codec in ("ZSTD", "DEFLATE"):
        options |= {"LEVEL": "1", "PREDICTOR": "YES" if codec == "ZSTD" else "NO"}
    return options


def _codec(asked: Mapping[str, str]) -> str:
    """GDAL would pass over another codec's option without a word."""
    codec = asked.get("COMPRESS", "ZSTD" if "ZSTD_LEVEL" in asked else "DEFLATE").upper()
    for option, codecs in _CODEC_OPTIONS.items():
        if option in asked and codec not in codecs:
            raise UsageError(f"--co {option} would do nothing for {codec}; drop it, or pass --co COMPRESS={codecs[0]}")
    return codec
