"""Sparse Fourier-domain scattering (Balestriero and Glotin, 2017)."""
