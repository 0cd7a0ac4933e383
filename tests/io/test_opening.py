import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fourierscat as fs
from fourierscat.core.sources import CHUNK
from fourierscat.io.opening import opened, opened_together
from tests.sounds import write_wav


def test_a_file_a_clip_and_an_array_read_alike(tmp_path, rng):
    stereo = rng.normal(size=(2, CHUNK + 100)).astype(np.float32)
    for case in write_wav(tmp_path / "a.wav", stereo, 8000), fs.Clip(stereo, 8000), stereo:
        with opened(case) as source:
            heard = []
            source.listen(heard.append)
            assert source.is_recording == (case is not stereo)
            assert source.seconds(8000) == pytest.approx(stereo.shape[1] / 8000)
            assert_array_equal(source.read(mix=True), stereo.mean(axis=0, keepdims=True))
            assert [chunk.shape for chunk in heard] == [(2, CHUNK), (2, 100)]


def test_a_stack_names_the_case_that_is_at_fault():
    cases = [np.ones((2, 5)) for _ in range(4)]
    cases[3][1, 2] = np.nan
    with opened_together(cases, [1, 3]) as source:
        source.check_finite(np.array([0]))
        with pytest.raises(fs.InputError, match="case 3 holds NaN in channel 1, at sample 2"):
            source.check_finite()
