"""Classifiers and channels as files of data. docs/saving.md specifies the format."""
