"""What a measure of stability found, as records and as a figure."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.figure import Figure

from fourierscat.plots.figures import new_figure
from fourierscat.plots.results import plot_stability

_PANELS_IN_A_ROW = 3
_LEGEND_COLUMNS = 5


@dataclass(frozen=True)
class Movement:
    """How far one set of features moved under one size of one change.

    The last four are in distances between classes. `distance` is the median case's, and `low` and
    `high` are the quartiles. `within_class` is how far two unchanged cases of one class lie apart.
    """

    features: str
    change: str
    size: float
    unit: str
    distance: float
    low: float
    high: float
    within_class: float


@dataclass(frozen=True)
class Stability:
    """What `stability` returns: a list of `movements`, and of `notes`.

    The notes say what was sampled, left out or in doubt.
    """

    movements: list[Movement]
    notes: list[str]

    def by_change(self) -> dict[str, list[Movement]]:
        changes = dict.fromkeys(each.change for each in self.movements)
        return {name: [each for each in self.movements if each.change == name] for name in changes}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def figure(self) -> Figure:
        """Return a panel for each change, with a curve for each set of features."""
        panels = self.by_change()
        names = list(dict.fromkeys(each.features for each in self.movements))
        n_columns = min(len(panels), _PANELS_IN_A_ROW)
        n_rows = math.ceil(len(panels) / n_columns)
        figure = new_figure(max(3.1 * n_columns, 7), 2.6 * n_rows + 0.7)
        lines: dict[str, Any] = {}
        for number, movements in enumerate(panels.values(), 1):
            ax = figure.add_subplot(n_rows, n_columns, number)
            drawn = plot_stability(movements, ax=ax, order=names)
            lines |= {line.get_label(): line for line in drawn}
            if (number - 1) % n_columns:
                ax.set_ylabel("")
        # Older Matplotlib drops a label that starts with an underscore, so these are set after.
        legend = figure.legend(
            lines.values(),
            [""] * len(lines),
            loc="outside lower center",
            ncols=_LEGEND_COLUMNS,
            frameon=False,
        )
        for text, label in zip(legend.get_texts(), lines):
            text.set_text(label)
        return figure
