"""What the decoder sees of a file: a range of its bytes, perhaps behind a mended header."""

import errno
import os
from typing import BinaryIO

import numpy as np


class Excerpt:
    """A read-only file that holds `header` and then bytes `start` to `end` of `file`.

    Those bytes are reversed in groups of `swap_width`. There is no name for a decoder to interpret.
    """

    def __init__(
        self, file: BinaryIO, start: int, end: int, *, header: bytes = b"", swap_width: int = 1
    ) -> None:
        self._file = file
        self._start = start
        self._header = header
        self._swap_width = swap_width
        self._size = len(header) + max(end - start, 0)
        self._position = 0

    def read(self, size: int) -> bytes:
        size = min(size, self._size - self._position)
        if size <= 0:
            return b""
        data = self._header[self._position : self._position + size]
        if len(data) < size:
            data += self._read_body(max(self._position - len(self._header), 0), size - len(data))
        self._position += len(data)
        return data

    def _read_body(self, offset: int, size: int) -> bytes:
        width = self._swap_width
        lead = offset % width
        self._file.seek(self._start + offset - lead)
        data = self._file.read(lead + size + width - 1)
        if width > 1:
            groups = np.frombuffer(data, np.uint8, len(data) // width * width).reshape(-1, width)
            data = groups[:, ::-1].tobytes()
        return data[lead : lead + size]

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        position = origins[whence] + offset
        if position < 0:
            return -errno.EINVAL  # FFmpeg recovers from an error code, but not from an exception
        self._position = position
        return position

    def tell(self) -> int:
        return self._position
