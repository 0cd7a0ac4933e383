"""The default executor: compiled steps around FFTW. Only here is memory reached by address."""
