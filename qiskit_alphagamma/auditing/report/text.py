"""Words that the tables, the plots and the page share."""

#: The keys of `DefenceResult.survives`, as they are shown.
MEASURES = {"fgsm": "FGSM", "pgd": "PGD", "certified": "certified"}


def printable(text: object) -> str:
    """Users' text with control characters spelled out, so that it breaks no table or plot."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
