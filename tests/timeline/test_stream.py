import numpy as np

import fourierscat as fs

SMALL = fs.FourierScattering((2, 2), (2, 1))


def test_a_second_finish_of_a_stream_gives_nothing():
    for n_samples in 50, 150:
        stream = fs.Stream(SMALL.fit(np.ones((1, 100))), window=1, rate=100)
        stream.push(np.arange(n_samples))
        assert (len(stream.finish()), stream.finish()) == (1, [])
