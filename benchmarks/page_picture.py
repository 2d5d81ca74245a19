"""The manual's picture of the page, from the sample scene: `python -m benchmarks.page_picture OUT.png`."""

import io
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.browser import opened
from gambid_cli.commands.main import cli

WIDTH = 1000
COMMANDS = (
    "denoise sar_scene.tif -o gambid.tif",
    "denoise sar_scene.tif -o lee.tif --method lee",
    "denoise sar_scene.tif -o boxcar.tif --method boxcar",
    "evaluate gambid.tif lee.tif boxcar.tif --noisy sar_scene.tif -o report.html",
)


def main(target: str) -> None:
    with TemporaryDirectory() as folder:
        shutil.copy("sample_data/sar_scene.tif", folder)
        with chdir(folder):
            for command in COMMANDS:
                cli.main([*command.split(), "--quiet"], standalone_mode=False)
        with opened(Path(folder, "report.html"), WIDTH, 2 * WIDTH) as tab:
            tab.select_option("[name=left]", label="gambid.tif")
            tab.select_option("[name=right]", label="boxcar.tif")
            bottom = tab.locator("details").bounding_box()["y"]
            shot = tab.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom})
    Image.open(io.BytesIO(shot)).convert("RGB").save(target, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
