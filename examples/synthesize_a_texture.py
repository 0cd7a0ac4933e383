"""Turn white noise into a crackle, by gradient descent on the distance between their S and V."""

import torch

from fourierscat.torch import Scattering

torch.manual_seed(0)
n_samples = 4096
sparks = torch.randn(1, 1, n_samples) * (torch.rand(1, 1, n_samples) < 0.005)
ring = torch.sin(0.9 * torch.arange(65)) * torch.exp(-torch.arange(65) / 12)
crackle = torch.nn.functional.conv1d(sparks, ring.flip(0).view(1, 1, -1), padding=32)[0]
crackle = crackle / crackle.std() + 0.05 * torch.randn(1, n_samples)

scattering = Scattering(J=(4, 9), Q=(4, 1), boundary="periodic")
columns = [not name.endswith("S0") for name in scattering.get_feature_names_out()]  # not the mean
target = scattering(crackle)[:, columns]
texture = torch.randn(1, n_samples, requires_grad=True)
optimizer = torch.optim.Adam([texture], lr=0.1)
losses = []
for _ in range(150):
    optimizer.zero_grad()
    loss = (scattering(texture)[:, columns] - target).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

print(f"the distance fell from {losses[0]:.3g} to {losses[-1]:.3g}")
