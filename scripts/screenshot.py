"""Take the README's picture of the dashboard, on the synthetic valley of `slipmap demo`.

Run it with `uv run python scripts/screenshot.py`. It needs Chromium on the PATH.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page, Playwright, sync_playwright

from slipmap.cli.operate import embedded_service

PICTURE = Path(__file__).parents[1] / "docs/images/dashboard.png"
MAX_BYTES = 500_000
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def launch(playwright: Playwright) -> Browser:
    """Start a headless Chromium that makes no requests of its own."""
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET_FLAGS)


def photograph(page: Page, url: str, key: str) -> bytes:
    page.goto(url)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Synthetic").click()
    page.locator(".raster .leaflet-tile-loaded").first.wait_for()
    page.locator(".sheet").click(position={"x": 400, "y": 500})
    page.get_by_text("What moves it").wait_for()
    page.wait_for_function(
        "() => !document.querySelector('canvas.leaflet-tile:not([style*=\"opacity: 1\"])')"
    )
    return page.screenshot()


def main() -> None:
    if not CHROMIUM:
        sys.exit("Chromium is not on the PATH; install it first")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SLIPMAP_DATA_DIR"] = f"{scratch}/data"
        demo = [sys.executable, "-m", "slipmap", "demo", "--out", f"{scratch}/demo"]
        subprocess.run(demo, check=True, stdout=subprocess.DEVNULL)
        with embedded_service() as (url, key), sync_playwright() as playwright:
            page = launch(playwright).new_page(viewport={"width": 1440, "height": 860})
            page.set_default_timeout(120_000)
            picture = Image.open(io.BytesIO(photograph(page, url, key))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(PICTURE, optimize=True)
    if (size := PICTURE.stat().st_size) > MAX_BYTES:
        sys.exit(f"{PICTURE} has {size:,} bytes, past the limit of {MAX_BYTES:,}")
    print(PICTURE)


if __name__ == "__main__":
    main()
