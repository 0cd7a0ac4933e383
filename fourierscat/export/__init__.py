"""Trained models as C."""
