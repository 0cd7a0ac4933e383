import math

import pytest

import fourierscat as fs
from fourierscat.timeline.windows import Windower


@pytest.mark.parametrize(
    ("window", "hop", "rate", "message"),
    [
        (1e308, None, 8000, "window must be"),
        (1e-9, None, 8000, "window is in seconds"),
        (1, 1e308, 8000, "hop must be"),
        (1, None, math.nan, "rate must be"),
        (1, None, math.inf, "rate must be"),
    ],
)
def test_extreme_windows_are_refused(window, hop, rate, message):
    with pytest.raises(fs.InputError, match=message):
        Windower(window, hop, rate)
