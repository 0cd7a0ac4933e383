"""Chosen columns, compiled to the flat arrays that the convolution runs."""

from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.lightwaves.candidates import KERNEL_MASKS, KERNEL_TAPS, Candidates
from fourierscat.lightwaves.convolution import (
    CENTRE_TAP,
    GROUP,
    N_STATISTICS,
    N_TAPS,
    SPAN_PARTS,
    Paths,
)
from fourierscat.lightwaves.lanes import MOST_LANES


@dataclass(frozen=True, eq=False)
class Program:
    """The paths that some columns need, and the channels that those read, with their scaling."""

    channels: Array
    scaling: Array
    paths: Paths
    n_columns: int

    @classmethod
    def compile(
        cls, candidates: Candidates, scaling: Array, paths: Array, slots: Array, *, is_mixed: bool
    ) -> "Program":
        """Column i is statistic `slots[i]`, counted through both levels, of path `paths[i]`."""
        paths, path_of_column = np.unique(paths, return_inverse=True)
        n_slots = N_STATISTICS if is_mixed else 2 * N_STATISTICS
        columns = np.full((len(paths), n_slots), -1, np.int32)
        columns[path_of_column, slots] = np.arange(len(slots))
        needs_level_2 = (columns[:, N_STATISTICS:] >= 0).any(axis=1)

        group_of_path, within = np.divmod(paths, candidates.kernels.shape[1])
        channels, groups = _compile_groups(candidates, group_of_path)
        kernels = candidates.kernels[group_of_path, within]
        thresholds = candidates.thresholds[group_of_path, within]
        compiled_paths = Paths(
            groups=groups,
            offsets=(KERNEL_TAPS[kernels] - CENTRE_TAP).astype(np.int64),
            lifts=KERNEL_MASKS[kernels].sum(axis=1),
            # A vector of kernels may start at the last path, so these two run on a little.
            masks=np.pad(KERNEL_MASKS[kernels], ((0, MOST_LANES), (0, 0))).T.copy(),
            thresholds=np.pad(thresholds, (0, MOST_LANES)).astype(np.float32),
            n_levels=np.where(needs_level_2, 2, 1).astype(np.int8),
            columns=columns,
            has_mixed_statistics=is_mixed,
        )
        return cls(channels, scaling[channels], compiled_paths, len(slots))

    @property
    def n_paths(self) -> int:
        return len(self.paths.n_levels)

    def multiply_accumulates(self, n_samples: int) -> int:
        """Count nine per output of each convolution, as the paper does, and one per summed term."""
        groups = self.paths.groups
        n_paths = groups["stop_path"] - groups["start_path"]
        level_1_outputs = n_paths @ np.diff(groups["span"])[:, 0] / SPAN_PARTS * n_samples
        level_2_outputs = (self.paths.n_levels == 2).sum() * ((n_samples + 1) // 2)
        n_operands = np.where(groups["differenced"], 2 * groups["n_terms"], groups["n_terms"])
        additions = (n_operands - 1).sum() * n_samples
        return int(N_TAPS * (level_1_outputs + level_2_outputs) + additions)


def _compile_groups(candidates: Candidates, group_of_path: Array) -> tuple[Array, Array]:
    """Return the channels that these paths read, and a `GROUP` record for each of their groups."""
    used, start_paths = np.unique(group_of_path, return_index=True)
    signs = candidates.signs[used]
    terms = candidates.channels[used]
    is_term = signs != 0
    channels = np.unique(terms[is_term])
    width = terms.shape[1]

    groups = np.zeros(len(used), GROUP)
    groups["n_terms"] = np.logical_and.accumulate(is_term, axis=1).sum(axis=1)
    groups["rows"][:, :width] = np.where(is_term, np.searchsorted(channels, terms), 0)
    groups["signs"][:, :width] = signs
    groups["differenced"] = candidates.differenced[used]
    groups["dilation"] = candidates.dilations[used]
    groups["span"] = candidates.spans[used]
    groups["start_path"] = start_paths
    groups["stop_path"] = [*start_paths[1:], len(group_of_path)]
    return channels, groups
