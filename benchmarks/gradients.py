"""The PyTorch layer beside Kymatio's, on the processor and on a GPU if there is one."""

import resource
import subprocess
import sys
from functools import partial

import torch
from common import HEADLINE, KYMATIO, race, run_parts, table
from kymatio.scattering1d.frontend.torch_frontend import ScatteringTorch1D

from fourierscat.torch import Scattering

LAYERS = {
    "fourierscat": lambda n: Scattering(**HEADLINE),
    "Kymatio": lambda n: ScatteringTorch1D(shape=n, **KYMATIO),
}


def forward_and_backward(name):
    """Print one layer's seconds and the megabytes that a step adds, in a process of its own."""
    torch.set_num_threads(1)
    LAYERS[name](2**13)(torch.randn(1, 2**13, requires_grad=True)).sum().backward()  # loads code
    layer, x = LAYERS[name](2**16), torch.randn(8, 2**16, requires_grad=True)
    with open("/proc/self/statm") as status:
        before = int(status.read().split()[1]) * resource.getpagesize() / 2**20
    (seconds,) = race(lambda: layer(x).sum().backward(), rounds=2)
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    print(seconds, peak - before, peak)


def processor(data):
    rows = []
    for name in LAYERS:
        code = f"import gradients; gradients.forward_and_backward({name!r})"
        found = subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[0])
        rows.append((name, *map(float, found.split())))
    rows.append(("Ratio", *(theirs / ours for ours, theirs in zip(rows[0][1:], rows[1][1:]))))
    table(["8 clips of 2^16, forward and backward", "Seconds", "Added MB", "Process peak MB"], rows)


def gpu(data):
    if not torch.cuda.is_available():
        print("skipped: there is no CUDA device")
        return
    x = torch.randn(64, 2**18, device="cuda")

    @torch.no_grad()
    def forward(layer):
        layer(x)
        torch.cuda.synchronize()

    times = race(*(partial(forward, make(2**18).to("cuda")) for make in LAYERS.values()))
    rows = [
        (name, seconds, x.numel() / seconds / 1e9, seconds / times[0])
        for name, seconds in zip(LAYERS, times)
    ]
    table([torch.cuda.get_device_name(), "Seconds", "Billion samples a second", "Over ours"], rows)


if __name__ == "__main__":
    run_parts(__doc__, processor, gpu)
