"""How long a reviewer waits for the page of `semula recordings view`."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright
from servers import Row, entry


def write_page(binary: str, directory: Path, entries: int) -> tuple[Path, float]:
    """The page, and the seconds that the command took."""
    (directory / "entries").mkdir()
    manifest = {"format": "semula/2", "project": {"id": "default", "settings": {"scrub": []}}}
    (directory / "semula.json").write_text(json.dumps(manifest))
    for made in map(entry, range(entries)):
        (directory / "entries" / f"{made['id']}.json").write_text(json.dumps(made))
    file = directory / "page.html"
    started = time.perf_counter()
    subprocess.run([binary, "recordings", "view", directory, "--out", file], check=True, capture_output=True)
    return file, time.perf_counter() - started


def seconds_until_usable(browser: Browser, file: Path, entries: int) -> tuple[float, float]:
    """From opening the file in a new tab until the list is shown, and until a search has its answer."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        started = time.perf_counter()
        page.goto(file.as_uri())
        page.locator(".row").first.wait_for()
        listed = time.perf_counter() - started
        page.fill("#search", f"rubric {entries - 1:07d}")
        page.locator("#detail .hit", has_text=f"{entries - 1:07d}").first.wait_for()
        searched = time.perf_counter() - started
        assert page.inner_text("#count") == f"1 of {entries:,}"
        return listed, searched


def viewer(binary: str) -> Iterator[Row]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for entries in (10_000, 100_000):
            with tempfile.TemporaryDirectory() as scratch:
                file, written = write_page(binary, Path(scratch), entries)
                turns = [seconds_until_usable(browser, file, entries) for _ in range(5)]
                size = file.stat().st_size / 1e6
            listed, searched = map(median, zip(*turns, strict=True))
            figures = f"{size:.0f} MB, written in {written:.1f} s; listed after {listed:.2f} s"
            yield f"the page of {entries:,} entries, opened and searched", figures, f"{searched:.2f} s"
