"""Sizes past which input is refused at once. Each is far above real use."""

MAX_CHANNELS = 10_000
MAX_AUDIO_CHANNELS = 64
MIN_SAMPLE_RATE = 1e-12
MIN_FLOOR_SAMPLE_RATE = 0.01  # the noise floor's frames already outnumber the samples 400 to 1
MAX_SAMPLE_RATE = 10_000_000
MAX_SECONDS = 10**12  # of a window or a hop
MAX_AVERAGING = 10**15  # samples
MAX_LAYERS = 6  # one more squaring of a click would overflow float64
MAX_OCTAVES = 30
MAX_FILTERS_PER_OCTAVE = 256
MAX_RIPPLE_OCTAVES = 8
MAX_RIPPLES_PER_OCTAVE = 8
MAX_PATHS = 200_000
MAX_COLUMNS = 50_000_000
MAX_FFT_LENGTH = 2**28
MAX_MODEL_BYTES = 2**31
MAX_THREADS = 4096
