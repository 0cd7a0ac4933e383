"""Classify spoken digits by the recipe of Kymatio's example: scatter, log, average, regress.

python data/fetch.py digits
python examples/spoken_digits.py data/digits/labels.csv
"""

import csv
import sys
from pathlib import Path

import torch

import fourierscat as fs
from fourierscat.torch import Scattering

N_SAMPLES = 2**13  # about a second, at the recordings' 8 kHz
BATCH_SIZE = 32
N_EPOCHS = 50


def centred(path):
    """Return a recording in the middle of `N_SAMPLES`, or as much of its start as fits."""
    samples, _ = fs.read_audio(path)
    word = torch.from_numpy(samples.mean(axis=0)[:N_SAMPLES])
    spare = N_SAMPLES - len(word)
    return torch.nn.functional.pad(word, (spare // 2, spare - spare // 2))


torch.manual_seed(0)
table = Path(sys.argv[1])
with table.open(newline="") as file:
    rows = list(csv.DictReader(file))
signals = torch.stack([centred(table.parent / row["file"]) for row in rows])
digits = torch.tensor([int(row["label"]) for row in rows])
is_test = torch.tensor([row["split"] == "test" for row in rows])

# In Kymatio this is Scattering1D(J=8, shape=N_SAMPLES, Q=12), and a logarithm of your own.
scattering = Scattering(J=8, Q=(12, 1), nonlinearity="modulus")
frames = torch.cat([scattering.frames(batch) for batch in signals.split(128)])
features = frames[:, scattering.path_table()["order"] > 0].mean(dim=2)
features = (features - features[~is_test].mean(dim=0)) / features[~is_test].std(dim=0)

classifier = torch.nn.Linear(features.shape[1], 10)
optimizer = torch.optim.Adam(classifier.parameters())
training = torch.nonzero(~is_test)[:, 0]
for _ in range(N_EPOCHS):
    for batch in training[torch.randperm(len(training))].split(BATCH_SIZE):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(classifier(features[batch]), digits[batch]).backward()
        optimizer.step()

guesses = classifier(features[is_test]).argmax(dim=1)
accuracy = (guesses == digits[is_test]).float().mean().item()
print(f"frames: {tuple(frames.shape)}; accuracy on {len(guesses)} test recordings: {accuracy:.1%}")
