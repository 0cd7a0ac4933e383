"""A model depends on the sound, not on its rate, its depth or its length."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import resample_poly

import fourierscat as fs
from tests.sounds import whistle

Y = np.arange(12) % 3


def calls(seed=0, rate=8000):
    return [whistle(700 * (1 + label), 0.6, rate, seed=seed + i) for i, label in enumerate(Y)]


def stored(sound, rate, bits, from_rate=8000):
    step = 2.0 ** (1 - bits)
    return fs.Clip(np.round(resample_poly(0.1 * sound, rate, from_rate) / step) * step, rate)


@pytest.mark.parametrize("preset", ["audio", "birds"])
@pytest.mark.parametrize("trained_on", [(8000, 16), (48000, 16)])
def test_the_same_sounds_score_the_same_at_any_rate_and_depth(preset, trained_on):
    with warnings.catch_warnings(action="error"):
        model = fs.preset(preset).fit([stored(x, *trained_on) for x in calls()], Y)
        first, *others = (
            model.predict_proba([stored(x, *form) for x in calls(seed=50)])
            for form in [(8000, 16), (16000, 24), (44100, 16), (48000, 24)]
        )
    assert first[np.arange(len(Y)), Y].min() > 0.7
    assert_allclose(others, [first] * 3, atol=0.02)


def test_sound_above_a_models_band_changes_nothing():
    model = fs.preset("audio").fit([stored(x, 8000, 16) for x in calls()], Y)
    plain = stored(calls(seed=50)[0], 48000, 24)
    loud = fs.Clip(plain.samples + whistle(15000, 0.6, 48000, noise=0), 48000)
    assert_allclose(*model.predict_proba([plain, loud]), atol=0.02)


def test_a_few_narrow_recordings_are_named_and_do_not_narrow_the_band():
    clips = [fs.Clip(x, 32000) for x in calls(rate=32000)]
    clips[4] = stored(clips[4].samples, 8000, 16, from_rate=32000)
    with pytest.warns(fs.DataWarning, match="Too narrow for the model's band.*: case 4$"):
        model = fs.preset("birds").fit(clips, Y)
    assert model.band_[1] > 11_000
    upsampled = stored(clips[4].samples, 48000, 24)
    with pytest.warns(fs.DataWarning, match="stops at 4,000 Hz.*: case 1$"):
        model.predict([clips[0], clips[4]])
    with pytest.warns(fs.DataWarning, match="next to nothing above [45],.*: case 1$"):
        model.predict([clips[0], upsampled])
    with pytest.warns(fs.DataWarning, match="plain array, taken to be at 48,000 Hz"):
        model.predict([clips[0].samples])


def test_a_class_of_high_sounds_keeps_the_band_wide():
    clips = [stored(x, 48000, 24) for x in calls() * 2]
    clips += [fs.Clip(whistle(9000, 0.6, 48000, seed=seed, noise=0), 48000) for seed in range(2)]
    assert fs.preset("birds").fit(clips, [*Y, *Y, 3, 3]).band_[1] > 9000


def test_a_faint_hiss_over_a_loud_rumble_is_within_the_band(rng):
    rumble = 0.2 * resample_poly(rng.normal(size=(12, 3600)), 8, 1, axis=1, window=("kaiser", 12))
    hiss = 1e-3 * 4 ** Y[:, None] * rng.normal(size=rumble.shape)
    clips = [fs.Clip(x, 48000) for x in rumble + hiss]
    assert fs.preset("audio").fit(clips[:9], Y[:9]).score(clips[9:], Y[9:]) == 1


def test_tones_just_under_nyquist_are_within_the_band():
    clips = [
        fs.Clip(whistle(3300 + 300 * label, 0.6, 8000, seed=i), 8000) for i, label in enumerate(Y)
    ]
    with warnings.catch_warnings(action="error"):
        assert fs.preset("audio").fit(clips[:9], Y[:9]).score(clips[9:], Y[9:]) == 1


def test_a_band_that_is_asked_for_stands():
    clips = [stored(x, 48000, 24) for x in calls()]
    assert fs.preset("audio").set_params(fmax=9000).fit(clips, Y).band_[1] > 8000
    low = fs.preset("paper-birds").set_params(fmin=10, fmax=50).fit(clips, Y).band_
    assert low == pytest.approx((10, 50), rel=0.1)


@pytest.mark.parametrize("change", ["wobble", "knock"])
def test_a_hum_that_changes_in_one_class_is_not_cut_into_windows(change, rng):
    t, sounds = np.arange(32000) / 8000, np.array(hums(32000, 0))
    if change == "wobble":
        sounds[Y == 1] *= 1 + 0.15 * np.sin(2 * np.pi * 0.3 * t)
    else:
        sounds[Y == 1, 9000:9200] += 0.15 * rng.normal(size=200)
    assert fs.preset("audio").fit([fs.Clip(x, 8000) for x in sounds], Y).window_ is None


def test_a_clean_mains_hum_is_steady(rng):
    t = np.arange(32000) / 8000
    phases = 2 * np.pi * np.outer(rng.uniform(49.5, 50.5, 12), t)
    sounds = sum(np.sin(k * phases + rng.uniform(0, 7, (12, 1))) / k for k in range(1, 5))
    assert fs.preset("audio").fit([fs.Clip(x, 8000) for x in sounds], Y).window_ == 0.5


def test_a_part_that_is_outvoted_is_named():
    model = fs.preset("sensors").fit(hums(400, 0) + hums(400, 1), [*Y, *Y])
    first, second, *_ = hums(400, 2)
    with pytest.warns(fs.DataWarning, match="one of them is of another class.*: case 0$"):
        assert model.predict([np.concatenate([first, first, second, first])]) == 0


def test_a_model_says_when_the_sound_lies_outside_its_band():
    bats = [fs.Clip(whistle(40_000 + 9000 * label, 0.3, 192_000, 20), 192_000) for label in Y]
    with pytest.warns(fs.DataWarning, match="--fmax.*12 of the 12 recordings.*above its band"):
        fs.preset("birds").fit(bats, Y)


@pytest.mark.parametrize("preset", ["audio", "birds", "paper-birds"])
def test_silence_and_channels_that_cancel_get_no_label(preset, rng):
    model = fs.preset(preset).fit([fs.Clip(x, 8000) for x in calls()], Y)
    call, dither = calls()[0], rng.integers(-1, 2, 4800) / 2**15
    for sound in 0 * call, 0 * call + 0.2, dither, np.stack([call, dither - call]):
        with pytest.warns(fs.DataWarning, match="silent|cancel"):
            assert_allclose(model.predict_proba([fs.Clip(sound, 8000)]), 1 / 3)


def test_silence_is_learned_as_a_class_but_not_from_a_stray_file():
    clips, silence = [fs.Clip(x, 8000) for x in calls()], fs.Clip(np.zeros(4800), 8000)
    with pytest.warns(fs.DataWarning, match="Not trained on, as silent.*case 12"):
        model = fs.preset("audio").fit([*clips, silence], [*Y, 0])
    with pytest.warns(fs.DataWarning):
        assert_allclose(model.predict_proba([silence]), 1 / 3)
    model.fit([*clips, silence, silence, silence], [*Y, 3, 3, 3])
    assert model.predict([silence]) == 3


def hums(n_samples, seed):
    rng, t = np.random.default_rng(seed), np.arange(n_samples)
    return [
        np.sin(0.1 * t + phase) + (0.2 + 0.3 * label) * np.sin(0.3 * t + 2 * phase) + noise
        for label, phase, noise in zip(Y, rng.uniform(0, 7, 12), rng.normal(0, 0.02, (12, len(t))))
    ]


@pytest.mark.parametrize("preset", ["audio", "paper-birds"])
@pytest.mark.parametrize(("trained_on", "tested_on"), [(1, 9), (4, 0.5), (0.4, 3)])
def test_a_hum_is_known_at_another_length(preset, trained_on, tested_on):
    def clips(seconds, seed):
        return [fs.Clip(x, 8000) for x in hums(round(8000 * seconds), seed)]

    model = fs.preset(preset).fit(clips(trained_on, 0), Y)
    assert model.predict_proba(clips(tested_on, 1)[:3]).diagonal().min() > 0.6


def test_a_hum_that_does_not_fill_a_window_is_named():
    model = fs.preset("paper-birds").fit([fs.Clip(x, 8000) for x in hums(16000, 0)], Y)
    with pytest.warns(fs.DataWarning, match="much shorter.*: case 1$"):
        model.predict([fs.Clip(hums(n, 1)[0], 8000) for n in (4000, 3200)])


@pytest.mark.parametrize("preset", ["sensors", "paper-lightwaves"])
def test_a_steady_series_is_known_at_another_length(preset):
    model = fs.preset(preset).fit(hums(400, 0) + hums(400, 1), [*Y, *Y])
    assert model.predict(hums(4000, 2)).tolist() == Y.tolist()
    with pytest.warns(fs.DataWarning, match="much shorter"):
        assert model.score(hums(190, 2), Y) > 0.9


def test_windows_weigh_the_same_unless_asked():
    tones = [fs.Clip(np.sin((1 + k % 2) * 0.3 * np.arange(16000) + k), 8000) for k in range(8)]
    model = fs.SignalClassifier(fs.FourierScattering((4, 6), (4, 1)), None, window=0.5)
    assert model.fit(tones, np.arange(8) % 2).predict_proba(tones[:2]).diagonal().min() > 0.85


def test_the_gate_listens_only_in_the_models_band(rng):
    model = fs.preset("birds").fit([fs.Clip(x, 48000) for x in calls(rate=48000)], Y)
    insect = fs.Clip(whistle(19_000, 3, 48000, noise=0.01), 48000)
    assert model.predict_proba([insect]).max() < 0.35
