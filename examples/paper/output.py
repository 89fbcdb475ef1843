"""Figures as small PNG files, and tables as Markdown."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image


def panels(rows, columns, width=3.4, height=2.7, **options):
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


class Output:
    """Writes into `folder`. Tables are printed too."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._tables = []

    def figure(self, name, figure, dpi=90):
        buffer = io.BytesIO()
        figure.savefig(buffer, dpi=dpi)
        # A palette cuts the size to a third.
        image = Image.open(buffer).convert("RGB").quantize(256, dither=Image.Dither.NONE)
        image.save(self._folder / f"{name}.png", optimize=True)

    def table(self, title, header, rows):
        lines = [
            "| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in row) + " |"
            for row in (header, ["---"] * len(header), *rows)
        ]
        self._tables.append("\n".join([f"## {title}", "", *lines, ""]))
        print(self._tables[-1], flush=True)
        (self._folder / "tables.md").write_text("\n".join(self._tables), encoding="utf-8")
