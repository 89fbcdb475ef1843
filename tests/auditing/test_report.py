import base64
from html.parser import HTMLParser
from importlib.metadata import version
from xml.etree import ElementTree

import pandas as pd
import pytest
from qiskit_aer.noise import amplitude_damping_error

import qiskit_alphagamma as ag
from tests.auditing import cases

CLASSES = ["<script>alert(1)</script>", r"$\undefined{$"]
FEATURES = ["<img src=x>", "a & b", "{{ 7 * 7 }}", '"quoted"']
NOISE = "_</td><b>$x^$\x1b"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4), ag.strongly_entangling_layers(2, 1))
    X, y = cases.clusters(4, (10, 10))
    noise = {NOISE: amplitude_damping_error(0.2)}
    X, y = pd.DataFrame(X, columns=FEATURES), [CLASSES[k] for k in y]
    return ag.audit(clf, X, y, noise=noise, budgets=[0.2, 0.4], rows=["paper channel"], seed=1234)


def test_the_page_stands_alone_and_names_stay_text(report, tmp_path):
    report.to_html(tmp_path / "audit.html")
    page, shown = Page((tmp_path / "audit.html").read_text("utf-8")), NOISE[:-1] + r"\x1b"
    assert not page.tags & {"script", "b", "link"}
    for text in *CLASSES, *FEATURES, shown, "seed1234", f"qiskit{version('qiskit')}":
        assert text in page.text
    images = [
        base64.b64decode(a.removeprefix("data:image/svg+xml;base64,")) for a in page.addresses
    ]
    _, radii, _, features = ("".join(ElementTree.fromstring(each).itertext()) for each in images)
    assert shown in radii
    assert all(name in features for name in FEATURES)


def test_a_notebook_gets_the_same_report_without_a_document(report, tmp_path):
    report.to_html(str(tmp_path / "audit.html"))
    fragment = report._repr_html_()
    assert fragment.strip() in (tmp_path / "audit.html").read_text("utf-8")
    assert not Page(fragment).tags & {"html", "body"}


def test_it_prints_as_aligned_tables(report):
    text = str(report)
    assert "\x1b" not in text
    title, *lines = text.split("\n\n")[2].splitlines()
    assert "budget 0.2, with 95% intervals" in title
    assert len({len(line) for line in lines}) == 1
    row = report.to_frame().query("defence == 'paper channel' and budget == 0.2").iloc[0]
    cell = f"{100 * row.pgd:.1f} ({100 * row.pgd_low:.0f}–{100 * row.pgd_high:.0f})"
    assert cell in next(line for line in lines if line.startswith("paper channel"))


def test_the_page_takes_the_paths_that_save_takes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cases.default_report().to_html("~/audit.html")
    assert (tmp_path / "audit.html").is_file()
    with pytest.raises(TypeError, match="path must be a string or a Path, got NoneType"):
        cases.default_report().to_html(None)


def test_the_privacy_of_a_usable_answer_comes_first_and_names_its_distance():
    X, y = cases.clusters(4)
    data = {"X": X, "y": y, "held_out": (X, y), "distance": 0.07}
    report = ag.audit(cases.amplitude(), **data, budgets=0.1, rows=["paper channel"])
    result = report.defences["paper channel"]
    answer = ag.privacy_loss(result.classifier, 0.07, shots=int(result.shots)).epsilon
    one_shot = result.classifier.predict_proba(X)[range(len(y)), y].mean()
    expected = [answer, result.shots, answer / result.shots, one_shot]
    names = ["answer_epsilon", "shots", "epsilon", "shot_accuracy"]
    frame = report.to_frame().query("defence == 'paper channel'")
    for table in frame, ag.sweep(cases.amplitude(), **data, alphas=0.7, gammas=0.15):
        assert [name for name in table if name in names] == names
        assert table[names].iloc[0].tolist() == pytest.approx(expected)
    title, header, *rows = next(
        b for b in str(report).split("\n\n") if b.startswith("Costs")
    ).splitlines()
    assert "trace distance 0.07" in title
    assert title in report._repr_html_()
    assert header.index("answer") < header.index("one shot")
    shown = (
        next(row for row in rows if row.startswith("paper channel")).replace("%", "").split()[2:6]
    )
    assert list(map(float, shown)) == pytest.approx([*expected[:3], 100 * one_shot], rel=5e-3)
