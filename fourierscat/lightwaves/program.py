"""Chosen columns, compiled to the flat arrays that the kernels run."""

from dataclasses import dataclass

import numpy as np

from fourierscat.core.signals import Array
from fourierscat.lightwaves.candidates import KERNEL_MASKS, KERNEL_TAPS, Candidates
from fourierscat.lightwaves.kernels import GROUP, MOST_TERMS, N_STATISTICS
from fourierscat.lightwaves.lanes import LANES


@dataclass(frozen=True, eq=False)
class Program:
    """The paths that some columns need. `arrays` are `kernels.transform`'s arguments."""

    channels: Array
    n_columns: int
    groups: Array
    depths: Array
    arrays: tuple[Array, ...]

    @classmethod
    def compile(
        cls, candidates: Candidates, scaling: Array, paths: Array, slots: Array, extremes: bool
    ) -> "Program":
        """Column i is statistic `slots[i]`, counted through both levels, of path `paths[i]`."""
        paths, path_of_column = np.unique(paths, return_inverse=True)
        columns = np.full((len(paths), N_STATISTICS * (1 + extremes)), -1, np.int32)
        columns[path_of_column, slots] = np.arange(len(slots))
        depths = (extremes + (columns[:, N_STATISTICS:] >= 0).any(axis=1).astype(np.int8)).astype(
            "i1"
        )
        group_of_path, within = np.divmod(paths, candidates.kernels.shape[1])
        used, first_paths = np.unique(group_of_path, return_index=True)

        signs, terms = candidates.signs[used], candidates.channels[used]
        channels = np.unique(terms[signs != 0])
        groups = np.zeros(len(used), GROUP)
        groups["n_terms"] = np.cumprod(signs != 0, axis=1).sum(axis=1)
        width = min(terms.shape[1], MOST_TERMS)
        groups["rows"][:, :width] = np.searchsorted(channels, terms) * (signs != 0)
        groups["signs"][:, :width] = signs
        groups["differenced"] = candidates.differenced[used]
        groups["dilation"] = candidates.dilations[used]
        groups["first_path"], groups["last_path"] = first_paths, [*first_paths[1:], len(paths)]

        kernels = candidates.kernels[group_of_path, within]
        # A vector of kernels may start at the last path, so these two run on a little.
        masks = np.pad(KERNEL_MASKS[kernels], ((0, LANES), (0, 0))).T.copy()
        thresholds = np.pad(candidates.thresholds[group_of_path, within], (0, LANES)).astype("f4")
        taps = (KERNEL_TAPS[kernels] - 4).astype(np.int64)
        arrays = scaling[channels], groups, taps, masks, thresholds, depths, columns
        return cls(channels, len(slots), groups, depths, arrays)

    def multiply_accumulates(self, n_samples: int) -> int:
        """Count nine per output of each convolution, as the paper does, and one per summed term."""
        outputs = len(self.depths) * n_samples + (self.depths == 2).sum() * ((n_samples + 1) // 2)
        terms = self.groups["n_terms"] * (1 + self.groups["differenced"]) - 1
        return int(9 * outputs + terms.sum() * n_samples)
