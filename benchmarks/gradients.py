"""The PyTorch layer beside Kymatio's, on the processor and on a GPU if there is one."""

import resource
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import torch
from common import HEADLINE, KYMATIO, once, race, run_parts, table
from kymatio.scattering1d.frontend.torch_frontend import ScatteringTorch1D
from scipy.io import wavfile

import fourierscat as fs
from fourierscat.jobs.extract import extract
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


def finished(function):
    """Return a function that also waits for the GPU."""
    return lambda: (function(), torch.cuda.synchronize())


def gpu(data):
    if not torch.cuda.is_available():
        print("skipped: there is no CUDA device")
        return
    print(torch.cuda.get_device_name(), "\n")
    many, few = (torch.randn(n, 2**18, device="cuda") for n in (256, 32))
    learning = few.clone().requires_grad_()
    ours, theirs = (make(2**18).cuda() for make in LAYERS.values())
    modulus = Scattering(**HEADLINE, nonlinearity="modulus").cuda()
    joint = Scattering(**HEADLINE, J_fr=3).cuda()
    minute = torch.randn(1, 60 * 48_000, device="cuda")
    on_host = many.cpu().numpy()
    transformer = fs.FourierScattering(**HEADLINE, device="cuda").fit(on_host)
    jobs = {
        "256 clips of 2^18": (many, lambda: ours(many)),
        "With a modulus": (many, lambda: modulus(many)),
        "As frames": (many, lambda: ours.frames(many)),
        "From NumPy and back": (many, lambda: transformer.transform(on_host)),
        "32 clips": (few, lambda: ours(few)),
        "32 clips, Kymatio": (few, lambda: theirs(few)),
        "32 clips, joint": (few, lambda: joint(few)),
        "32 clips, with gradients": (few, lambda: ours(learning).sum().backward()),
        "32 clips, with gradients, Kymatio": (few, lambda: theirs(learning).sum().backward()),
        "One minute at 48 kHz": (minute, lambda: ours(minute)),
    }

    def measured(name, x, job):
        torch.cuda.reset_peak_memory_stats()
        first, _ = once(finished(job))
        (seconds,) = race(finished(job), rounds=2, seconds=0.1)
        peak = torch.cuda.max_memory_allocated() / 2**30
        return name, seconds, x.numel() / seconds / 1e9, first, peak

    header = ["", "Seconds", "Billion samples a second", "First call (s)", "Peak GB"]
    table(header, (measured(name, *job) for name, job in jobs.items()))


def gpu_files(data):
    """`extract` on folders of WAVs, in one process, on the GPU and on as many processor threads."""
    if not torch.cuda.is_available():
        print("skipped: there is no CUDA device")
        return
    rng = np.random.default_rng(0)
    folders = {"120 of a minute": [60.0] * 120, "600 of 2 to 20 s": rng.uniform(2, 20, 600)}
    rows = []
    for name, durations in folders.items():
        with tempfile.TemporaryDirectory() as folder:
            for index, seconds in enumerate(durations):
                samples = rng.integers(-3000, 3000, int(48_000 * seconds), np.int16)
                wavfile.write(f"{folder}/{index}.wav", 48_000, samples)
            runs = [("cuda", 4), ("cuda", 4), (None, 1), (None, 4)]
            jobs = [fs.FourierScattering(device=device, n_jobs=n) for device, n in runs]
            times = [
                once(partial(extract, folder, f"{folder}/{index}.npz", job))[0]
                for index, job in enumerate(jobs)
            ]
            rows.append((name, *times))
    table(["Seconds", "GPU, first run", "GPU, second run", "One thread", "Four threads"], rows)


if __name__ == "__main__":
    run_parts(__doc__, processor, gpu, gpu_files)
