"""How logs are cut into cases."""

from dataclasses import dataclass

from fourierscat.core.errors import InputError, check_integer, check_positive

_SAME_PACE = 0.05  # by which two logs' steps may differ


@dataclass(frozen=True)
class Cutting:
    """Windows of `length` steps, one every `hop`."""

    length: int
    hop: int
    step_seconds: float | None  # None if the logs had no clock
    # The columns that had to be named, to find the labels and to tell machines apart.
    label_column: str | None = None
    group_column: str | None = None

    def suits(self, step_seconds: float) -> bool:
        """Kernels are in steps, so at another rate they would measure something else."""
        return self.step_seconds is None or abs(step_seconds / self.step_seconds - 1) <= _SAME_PACE

    def check(self) -> None:
        check_integer("a window", self.length)
        check_integer("a hop", self.hop)
        check_positive("a step", self.step_seconds or 1)
        if not all(isinstance(name, str | None) for name in (self.label_column, self.group_column)):
            raise InputError("the names of its columns are not text")

    def __str__(self) -> str:
        steps = f"{self.length:,} steps, one every {self.hop:,}"
        if self.step_seconds is None:
            return steps
        return f"{self.length * self.step_seconds:.6g} s, which is {steps}"
