"""The rows of an audit that the user brings, which may be any kind of classifier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..classifiers.base import Classifier, as_classifier, scorer_of
from .lineup import Defence, Lineup

AS_GIVEN = "as given"


def check_defences(defences: Any, clf: Classifier, X: Any) -> dict[str, Classifier]:
    """The user's classifiers by name. Each takes `X`, and has the classes of `clf`."""
    if not isinstance(defences, Mapping | None):
        raise TypeError(f"defences must map names to classifiers, got {type(defences).__name__}.")
    named = {str(name): as_classifier(each) for name, each in (defences or {}).items()}
    for name, each in named.items():
        scorer_of(each).check_inputs(X)
        if set(each.classes.tolist()) != set(clf.classes.tolist()):
            raise ValueError(
                f"defences[{name!r}] has the classes {each.classes.tolist()}, but clf has "
                f"{clf.classes.tolist()}. Compare classifiers of one task."
            )
    return named


def without_channels(clf: Any, noise: dict[str, Any], channel_options: list[str]) -> Lineup:
    """The rows of a classifier that is not one measurement, to which no channel can be fitted."""
    kind = type(clf).__name__
    if unused := channel_options + ["noise"] * (bool(noise) and not hasattr(clf, "with_noise")):
        raise ValueError(
            f"{unused} are for channels, which a {kind} does not take. Leave them out, and pass "
            "the classifiers to compare in defences=."
        )
    rows = [Defence(name, clf.with_noise(each), AS_GIVEN) for name, each in noise.items()]
    note = (
        f"A {kind} is not one measurement, so no channel is fitted to it, and it has no α, γ, ε or "
        "shots. Pass what defend or smooth gives in defences= to compare with it."
    )
    return Lineup([Defence(AS_GIVEN, clf, None), *rows], np.nan, np.nan, [note])


def with_rows(lineup: Lineup, named: dict[str, Classifier]) -> Lineup:
    """`lineup` with more rows, each judged against its first."""
    rows = [*lineup.defences, *(Defence(*item, lineup.defences[0].name) for item in named.items())]
    names = [row.name for row in rows]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"The names {twice} are those of other rows of the audit. Choose others.")
    return replace(lineup, defences=rows)
