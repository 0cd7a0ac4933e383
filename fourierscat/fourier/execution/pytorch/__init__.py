"""The executor for PyTorch: on any device, and with gradients."""
