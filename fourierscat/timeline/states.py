"""From the probabilities of a log's windows to the states that it goes through."""

from dataclasses import dataclass

from fourierscat.timeline.logs import LogWindow


@dataclass(slots=True)
class State:
    start: float
    end: float
    label: int
    total: float = 0.0  # of its windows' probabilities
    n_windows: int = 0

    @property
    def probability(self) -> float:
        return self.total / self.n_windows


class States:
    """Each moment has the class of the window whose middle is nearest. Gaps have none."""

    def __init__(self, step: float) -> None:
        self.found: list[State] = []
        self._step = step
        self._run = -1
        self._middle = 0.0

    def add(self, window: LogWindow, label: int, probability: float) -> None:
        end = window.times[-1] + self._step
        middle = (window.times[0] + end) / 2
        if window.run != self._run:
            self.found.append(State(window.times[0], end, label))
        elif label != self.found[-1].label:
            self.found[-1].end = (self._middle + middle) / 2
            self.found.append(State(self.found[-1].end, end, label))
        state = self.found[-1]
        state.end = end
        state.total += probability
        state.n_windows += 1
        self._run = window.run
        self._middle = middle
