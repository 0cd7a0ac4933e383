"""What a user chooses about a model."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import clone, is_regressor

from fourierscat.core.errors import InputError, check_choice, check_integer
from fourierscat.core.threads import count_threads
from fourierscat.core.transformer import SignalTransformer
from fourierscat.learn import CLASSIFIERS, SELECTORS
from fourierscat.learn.foreign import Foreign
from fourierscat.learn.predictor import AUTO
from fourierscat.learn.users_parts import seeded
from fourierscat.lightwaves.transformer import LightWaveS
from fourierscat.sound.weighting import WEIGHTINGS
from fourierscat.timeline.scanning import OnePass
from fourierscat.timeline.windows import check_duration


@dataclass(eq=False, repr=False)
class Settings:
    """The arguments of `SignalClassifier`, which documents them."""

    features: Any = None
    selector: str | None = "ridge"
    n_features: int = 500
    classifier: Any = "ridge"
    window: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    _: KW_ONLY
    hop: float | None = None
    weighting: str = "equal"
    class_weight: Any = None
    fmin: float | None = None
    fmax: float | None = None
    sample_rate: float | None = None


def check_settings(settings: Settings) -> None:
    check_choice("selector", settings.selector, SELECTORS)
    check_integer("n_features", settings.n_features)
    classifier = settings.classifier
    if not hasattr(classifier, "fit"):
        check_choice("classifier", classifier, CLASSIFIERS)
    elif hasattr(classifier, "__sklearn_tags__") and is_regressor(classifier):
        name = type(classifier).__name__
        raise InputError(f"classifier must be a classifier, and {name} is a regressor")
    check_choice("weighting", settings.weighting, WEIGHTINGS)
    if not isinstance(settings.class_weight, dict):
        check_choice("class_weight, if not a dict,", settings.class_weight, ["balanced", None])
    if settings.hop is not None and settings.window is None:
        raise InputError("a hop needs a window")
    if settings.window not in (None, AUTO):
        check_duration("window", settings.window)
    if settings.hop is not None:
        check_duration("hop", settings.hop)


def new_transformers(settings: Settings) -> list[SignalTransformer]:
    """Return unfitted copies of the features, with the model's band and threads."""
    features = LightWaveS() if settings.features is None else settings.features
    given = list(features) if isinstance(features, list | tuple) else [features]
    if not given or not all(hasattr(each, "transform") for each in given):
        raise InputError(f"features must be a transformer or a list of them; got {features!r}")
    band = settings.fmin, settings.fmax, settings.sample_rate
    transformers = []
    for each in given:
        is_ours = isinstance(each, SignalTransformer)
        transformer = clone(each) if is_ours else Foreign(seeded(each, settings.random_state))
        if settings.n_jobs is not None:
            transformer.set_params(n_jobs=count_threads(settings.n_jobs))
        if band != (None, None, None):
            transformer.set_band(*band)
        transformers.append(transformer)
    return transformers


def can_detect(settings: Settings) -> bool:
    """Whether the model will have a detector, and so can learn from timed labels and several."""
    features = settings.features
    given = list(features) if isinstance(features, list | tuple) else [features]
    return len(given) == 1 and isinstance(given[0], OnePass) and settings.window not in (None, AUTO)
