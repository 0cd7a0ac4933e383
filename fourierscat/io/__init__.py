"""Readers and writers of audio, series, labels, annotations and feature tables."""
