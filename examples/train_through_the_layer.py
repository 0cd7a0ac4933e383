"""Train a filter in front of the scattering layer, and a classifier behind it, by one gradient."""

import torch

from fourierscat.torch import Scattering

torch.manual_seed(0)


def batch(size=16, n_samples=2048):
    """Return noise that flutters slowly (class 0) or quickly (class 1)."""
    labels = torch.arange(size) % 2
    phase = torch.arange(n_samples) * (0.02 + 0.06 * labels[:, None]) + 6 * torch.rand(size, 1)
    return (torch.randn(size, n_samples) * (1 + 0.8 * phase.sin())).unsqueeze(1), labels


scattering = Scattering(J=(3, 8), Q=(2, 1), scaling="relative")
n_columns = len(scattering.get_feature_names_out())
network = torch.nn.Sequential(
    torch.nn.Conv1d(1, 1, kernel_size=9, bias=False),
    scattering,
    torch.nn.BatchNorm1d(n_columns, track_running_stats=False),
    torch.nn.Linear(n_columns, 2),
)
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(25):
    signals, labels = batch()
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(network(signals), labels).backward()
    optimizer.step()

signals, labels = batch(100)
accuracy = (network(signals).argmax(dim=1) == labels).float().mean().item()
print(f"accuracy on new signals: {accuracy:.0%}")
