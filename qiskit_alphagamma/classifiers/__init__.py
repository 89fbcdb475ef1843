"""The parts of a classifier, and the checks of what users give it."""
