"""Readers and writers of audio, series, labels, annotations and feature tables."""

#: Where a folder's labels may be. It is here so that `--help` need not import the readers.
LAYOUTS = ("folders", "table", "annotations", "detections", "series")
