"""QNodes of PennyLane, read as classifiers. Importing these modules loads PennyLane."""
