"""A local page in a headless Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

_OFFLINE = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


def chromium_path() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def opened(path: Path, width: int, height: int) -> Iterator[Page]:
    flags = [f"--{flag}" for flag in _OFFLINE.split()]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium_path(), args=flags) as browser:
        tab = browser.new_page(viewport={"width": width, "height": height})
        tab.goto(path.resolve().as_uri())
        yield tab
