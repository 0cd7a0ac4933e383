"""Means and variances that can be pooled."""

from dataclasses import dataclass

from fourierscat.core.locks import cached_property
from fourierscat.fourier.execution.arrays import Values, nonzero_or_one


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of `count` samples."""

    count: int
    mean: Values
    variance: Values

    def pooled_with(self, other: "Moments") -> "Moments":
        share = other.count / (self.count + other.count)
        step = other.mean - self.mean
        variance = (1 - share) * self.variance + share * (other.variance + (1 - share) * step**2)
        return Moments(self.count + other.count, self.mean + share * step, variance)

    @cached_property
    def deviation(self) -> Values:
        # The root is taken of 1 where a signal is silent, or its gradient would be infinite.
        return nonzero_or_one(self.variance) ** 0.5 * (self.variance > 0)


@dataclass(frozen=True, eq=False)
class Level(Moments):
    """The moments of a signal's own samples, and their L1 norm if it is needed."""

    absolute_sum: Values = 0.0

    def followed_by(self, other: "Level") -> "Level":
        both = self.pooled_with(other)
        return Level(both.count, both.mean, both.variance, self.absolute_sum + other.absolute_sum)
