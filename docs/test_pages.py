"""The manual's examples run, and give the outputs and plots that it shows."""

import re

import pytest

import qiskit_alphagamma as ag
from docs import pages

EXAMPLE = """```python
import matplotlib.pyplot as plt

print("accuracy", 0.75)
plt.plot([1, 2])
plt.show()
```

![A line](line.png)
"""


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_examples_give_what_the_page_shows(page):
    if messages := pages.stale(page):
        hint = f"If that is right, run: python docs/pages.py {page}"
        pytest.fail("\n".join([*messages, hint]), pytrace=False)


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("0.75)", "0.76)", False),
        ("0.75)", "0.70)", True),
        ('"accuracy"', '"radius"', True),
        ("[1, 2]", "[1, 3]", True),
    ],
)
def test_a_change_beyond_rounding_makes_a_page_stale(tmp_path, old, new, is_stale):
    page = tmp_path / "page.md"
    page.write_text(EXAMPLE)
    pages.write(page)
    assert "```text\naccuracy 0.75\n```\n\n![A line]" in page.read_text()
    page.write_text(page.read_text().replace(old, new))
    assert bool(pages.stale(page)) == is_stale


def test_the_readme_links_every_page():
    linked = re.findall(
        r"\(docs/([\w-]+\.md)", (pages.DOCS.parent / "README.md").read_text("utf-8")
    )
    assert {*linked, "index.md"} == {page.name for page in pages.DOCS.glob("*.md")}


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"`(\w+)`", (pages.DOCS / "api.md").read_text("utf-8"))
    assert set(ag.__all__) <= set(listed)
