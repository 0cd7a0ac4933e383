"""Pruned time-domain scattering (Pantiskas, Verstoep, Hoogendoorn and Bal, 2022)."""
