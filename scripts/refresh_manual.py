"""Run the manual's worked pages, and rewrite the output and the pictures that they show."""

import argparse
import io
import re
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
# What each page reads, within the folder of data.
INPUTS = {
    "results": [],
    "options": [],
    "tumours": ["files/glioma"],
    "cells": ["batch/pancreas-Wang-Xin.mat"],
    "tissue": ["spatial/STARmap-mPFC.mat"],
    "topics": ["files/requests.parquet"],
}
# A block of Python, and the block of its output if one follows.
_STEP = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)
_COLORS = 128  # a palette makes a picture about a third of the size


def with_output(page: Path) -> str:
    """Run a page's blocks in order, and return its text with what each printed below it."""
    text = page.read_text("utf-8")
    names: dict[str, Any] = {}

    def run(step: re.Match[str]) -> str:
        padding = "\n" * text.count("\n", 0, step.start(1))  # for true line numbers
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(padding + step[1], str(page), "exec"), names)
        plt.close("all")
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        code = f"```python\n{step[1]}```\n"
        return f"{code}\n```text\n{output}```\n" if output else code

    return _STEP.sub(run, text)


def refresh(name: str, data: Path) -> None:
    """Run one page in an empty folder. Nothing is rewritten if it fails."""
    page = DOCS / f"{name}.md"
    with TemporaryDirectory() as folder, chdir(folder):
        for source in INPUTS[name]:
            Path(Path(source).name).symlink_to((data / source).resolve(strict=True))
        page.write_text(with_output(page), "utf-8")
        for path in Path().glob("*.png"):
            picture = Image.open(path).convert("RGB").quantize(_COLORS, Image.Quantize.FASTOCTREE)
            picture.save(DOCS / "images" / path.name, optimize=True)


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds files/ and batch/")
    parser.add_argument("--pages", nargs="+", choices=INPUTS, default=list(INPUTS))
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    plt.rcParams["savefig.dpi"] = 90
    pd.set_option("display.width", 100, "display.max_columns", None, "display.max_colwidth", 60)
    for name in arguments.pages:
        refresh(name, arguments.data.resolve())
        print(f"Refreshed docs/{name}.md")


if __name__ == "__main__":
    main()
