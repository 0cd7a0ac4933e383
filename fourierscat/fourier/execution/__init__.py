"""How a scattering is run: buffers, plans, pooling and the two executors."""
