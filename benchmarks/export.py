"""Exported C: its agreement with Python on real data, and its size on a Cortex-M4."""

import ctypes
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import need, noise, run_parts, table

import fourierscat as fs
from fourierscat.export.c_source import as_c
from fourierscat.jobs.export import export

PRESETS = "sensors", "paper-lightwaves"
ZIG = sys.executable, "-m", "ziglang", "cc", "-std=c99"
CORTEX_M4 = "-target", "thumb-linux-musleabihf", "-mcpu=cortex_m4+vfp4d16sp", "-Os", "-g0"
ALLOCATED, WRITABLE, EXECUTABLE = 2, 1, 4  # an ELF section's flags
NO_BITS = 8


def in_c(model, cases, folder):
    """Return each case's class and probabilities, or -1 for one that the C refuses."""
    export(model, folder / "model.c", max_steps=int(model.predictor_.lengths.bounds[1]))
    build = "-O2", "-shared", "-fPIC", folder / "model.c", "-o", folder / "model.so", "-lm"
    subprocess.run([*ZIG, *build], check=True)
    predict = ctypes.CDLL(str(folder / "model.so")).model_predict
    outputs = np.zeros((len(cases), len(model.classes_)), np.float32)
    best = []
    for case, out in zip(cases, outputs):
        x = np.ascontiguousarray(case[model.channels_])
        best.append(predict(x.ctypes, x.shape[1], out.ctypes))
    return np.array(best), outputs


def agreement(data):
    rows = []
    for preset in PRESETS:
        is_same, errors = [], []
        for path in sorted(need(data / "uea").glob("*/*_TRAIN.ts")):
            model = fs.preset(preset).fit(*fs.read_series(path, interpolate=True))
            cases, _ = fs.read_series(str(path).replace("_TRAIN", "_TEST"), interpolate=True)
            cases = list(map(np.float32, cases))
            with tempfile.TemporaryDirectory() as folder:
                best, outputs = in_c(model, cases, Path(folder))
            expected = model.predict_proba(cases)
            is_same += [*(best == expected.argmax(axis=1))]
            errors.append(np.abs(outputs - expected).max())
        rows.append((preset, len(is_same), sum(is_same), max(errors)))
    table(["Preset", "Cases", "Same label", "Largest difference"], rows)


def section_sizes(path):
    """Return a 32-bit object file's bytes of code, of constants and of RAM."""
    content = path.read_bytes()
    (start,) = struct.unpack_from("<I", content, 32)
    step, count = struct.unpack_from("<HH", content, 46)
    code = constants = ram = 0
    for index in range(count):
        kind, flags, _, _, size = struct.unpack_from("<5I", content, start + index * step + 4)
        if flags & ALLOCATED:
            code += size if flags & EXECUTABLE else 0
            constants += size if not flags & EXECUTABLE and kind != NO_BITS else 0
            ram += size if flags & WRITABLE else 0
    return code, constants, ram


def sizes(_):
    """500 features of 6 channels, 100 steps and 4 classes."""
    y = np.arange(200) % 4
    X = noise(200, 6, 100) + 0.3 * np.sin(0.2 * (1 + y[:, None, None]) * np.arange(100))
    rows = []
    for preset in PRESETS:
        model = fs.preset(preset).fit(X, y)
        with tempfile.TemporaryDirectory() as scratch:
            source, built = Path(scratch, "model.c"), Path(scratch, "model.o")
            export(model, source)
            subprocess.run([*ZIG, *CORTEX_M4, "-fno-pic", "-c", source, "-o", built], check=True)
            code, constants, ram = section_sizes(built)
        said = as_c(model, "model")
        counts = code, constants, said.flash_bytes, ram, said.ram_bytes
        rows.append((preset, len(model.channels_), *(f"{count:,}" for count in counts)))
    table(
        ["Bytes", "Channels", "Code", "Constants", "Flash, as printed", "RAM", "As printed"], rows
    )


if __name__ == "__main__":
    run_parts(__doc__, agreement, sizes)
