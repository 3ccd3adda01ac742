"""Regenerates docs/pictures by running the manual's commands on the example inputs.

Usage: draw_pictures.py GSIG

Each image is the file of the same name that its page reads or writes, quantized to a palette.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import example_inputs
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
MAX_FILE_BYTES = 60_000


def quantize_image(source: Path, target: Path) -> None:
    """Saves `source` with the largest palette that fits in MAX_FILE_BYTES."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(source) as file:
        image = file.convert("RGB")
    for colour_count in (256, 128, 64, 32):
        image.quantize(colour_count, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
            target, optimize=True
        )
        if target.stat().st_size <= MAX_FILE_BYTES:
            return


def find_image_names(page: Path) -> list[str]:
    return re.findall(r"\]\((?:docs/)?pictures/(.*?)\)", page.read_text())


def draw_page(page: Path, gsig: Path, directory: Path) -> None:
    env = os.environ | {"PATH": f"{gsig.parent}:{os.environ['PATH']}"}
    blocks = "".join(page.read_text().split("```")[1::2]).replace("\\\n", " ")
    for command in re.findall(r"^(?:\$ )?(gsig .*)", blocks, re.MULTILINE):
        subprocess.run(command, shell=True, cwd=directory, env=env, check=True)
    for name in find_image_names(page):
        quantize_image(directory / name, ROOT / "docs" / "pictures" / name)


def draw_all_pages(gsig: Path, scratch: Path) -> None:
    example_inputs.write_all(scratch / "inputs")
    for page in filter(find_image_names, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]):
        draw_page(page, gsig, shutil.copytree(scratch / "inputs", scratch / page.stem))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        draw_all_pages(Path(sys.argv[1]).resolve(), Path(scratch))
