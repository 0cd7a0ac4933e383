"""The recent samples of a signal that arrives in chunks."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np


class HeldSamples:
    """The chunks of a signal from sample `begin` to sample `end`."""

    def __init__(self, join: Callable[..., Any] = np.concatenate) -> None:
        self._join = join
        self._chunks: deque[tuple[int, Any]] = deque()
        self.begin = 0
        self.end = 0

    def append(self, chunk: Any) -> None:
        self._chunks.append((self.end, chunk))
        self.end += chunk.shape[1]

    def drop_before(self, sample: int) -> None:
        while len(self._chunks) > 1 and self._chunks[1][0] <= sample:
            self._chunks.popleft()
        self.begin = self._chunks[0][0]

    def between(self, begin: int, end: int) -> Any:
        parts = [
            chunk[:, max(begin - at, 0) : end - at]
            for at, chunk in self._chunks
            if at < end and at + chunk.shape[1] > begin
        ]
        return parts[0] if len(parts) == 1 else self._join(parts, axis=1)
