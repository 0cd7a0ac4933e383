"""Which executor a `device` means."""

from fourierscat.core.errors import import_extra
from fourierscat.fourier.execution.cpu.executor import CpuExecutor
from fourierscat.fourier.execution.executor import Executor


def executor_for(device: str | None, dtype: str) -> Executor:
    if device is None:
        return CpuExecutor(dtype)
    import_extra("torch", "torch")
    from fourierscat.fourier.execution.pytorch.executor import TorchExecutor

    return TorchExecutor(device, dtype)
