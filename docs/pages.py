"""Runs the manual's Python blocks, and writes what they print and plot into their pages.

    python docs/pages.py                     # every page
    python docs/pages.py docs/tutorial.md    # some

What a block prints goes into a `text` block right after it. For each `plt.show()`, link a file in
docs/figures right after that. test_pages.py fails where either is stale, so seed and round.
"""

import contextlib
import io
import math
import re
import sys
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from unittest import mock

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```text\n(?P<printed>(?s:.*?))^```\n)?"
    r"(?P<links>(?:\n!\[.*\]\(.*\)\n)*)",
    re.MULTILINE,
)
PAGES = [
    page
    for page in (DOCS.parent / "README.md", *sorted(DOCS.glob("*.md")))
    if EXAMPLE.search(page.read_text("utf-8"))
]
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")


@dataclass
class Example:
    """A block that has run. `figures` maps the files that it links to what it showed."""

    place: str
    source: re.Match
    printed: str
    figures: dict


def run(page):
    """Runs a page's blocks in order, in one namespace and an empty folder, as a reader would."""
    matplotlib.use("agg")
    text, namespace, examples = page.read_text("utf-8"), {"__name__": "__main__"}, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for source in EXAMPLE.finditer(text):
            line = text.count("\n", 0, source.start("code"))
            printed, shown = _execute(
                compile("\n" * line + source["code"], page, "exec"), namespace
            )
            files = [page.parent / link for link in re.findall(r"\]\((.*)\)", source["links"])]
            place = f"{page.name}:{line}"
            if len(files) != len(shown):
                raise ValueError(f"{place} shows {len(shown)} figures and links {len(files)}.")
            examples.append(Example(place, source, printed, dict(zip(files, shown, strict=True))))
    return examples


def _execute(code, namespace):
    shown = []

    def show():
        shown.append(plt.gcf())
        plt.close()

    with mock.patch.object(plt, "show", show), contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, namespace)
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines()), shown


def describe(figure):
    """A figure's words and a summary of its data. Pixels would differ with fonts and versions."""
    lines = []
    for axes in figure.axes:
        labels = axes.get_legend_handles_labels()[1]
        lines.append(" | ".join([axes.get_title(), axes.get_xlabel(), axes.get_ylabel(), *labels]))
        arrays = [
            *(column for line in axes.lines for column in line.get_xydata().T),
            *(bar.datavalues for bar in axes.containers if hasattr(bar, "datavalues")),
            *(each.get_array() for each in (*axes.images, *axes.collections)),
        ]
        for array in arrays:
            values = np.ma.masked_invalid([] if array is None else array).compressed()
            if values.size:
                lines.append(f"mean {values.mean():.2f}, spread {values.std():.2f}")
    return "\n".join(lines)


def agree(written, fresh):
    """Whether two outputs have the same words, and numbers as close as two machines give them.

    That is within 3%, or 2 in the last digit but 0.02 at most: a sample or so in an accuracy.
    """
    old, new = NUMBER.split(written), NUMBER.split(fresh)
    old_words, new_words = (["".join(part.split()) for part in each[::2]] for each in (old, new))
    return old_words == new_words and all(map(_close, old[1::2], new[1::2]))


def _close(*pair):
    last_digit = min(Decimal(number).as_tuple().exponent for number in pair)
    return math.isclose(*map(float, pair), rel_tol=0.03, abs_tol=2.5 * 10.0 ** min(last_digit, -2))


def stale(page):
    """A message for each output or figure of a page that its code no longer gives."""
    messages = []
    for example in run(page):
        pairs = [(example.source["printed"] or "", example.printed)]
        for file, figure in example.figures.items():
            with Image.open(file) as image:
                pairs.append((image.info.get("Description", ""), describe(figure)))
        messages += [
            f"{example.place} shows\n{written}\nbut gives\n{fresh}"
            for written, fresh in pairs
            if not agree(written, fresh)
        ]
    return messages


def write(page):
    text = page.read_text("utf-8")
    for example in reversed(run(page)):
        source = example.source
        printed = example.printed and f"\n```text\n{example.printed}```\n"
        blocks = f"```python\n{source['code']}```\n{printed}{source['links']}"
        text = text[: source.start()] + blocks + text[source.end() :]
        for file, figure in example.figures.items():
            figure.savefig(file, dpi=100, metadata={"Description": describe(figure)})
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(page.name, flush=True)
        write(page)
