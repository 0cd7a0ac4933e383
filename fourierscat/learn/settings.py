"""What a user chooses about a model."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from sklearn.base import clone, is_classifier, is_regressor

from fourierscat.core.errors import InputError, check_choice, check_integer
from fourierscat.core.threads import count_threads
from fourierscat.core.transformer import SignalTransformer
from fourierscat.learn import CLASSIFIERS, REGRESSORS, SELECTORS
from fourierscat.learn.foreign import Foreign
from fourierscat.learn.predictor import AUTO
from fourierscat.learn.users_parts import seeded
from fourierscat.lightwaves.transformer import LightWaveS
from fourierscat.sound.weighting import WEIGHTINGS
from fourierscat.timeline.scanning import OnePass
from fourierscat.timeline.windows import check_duration


@dataclass(eq=False, repr=False)
class Settings:
    """The arguments of `SignalClassifier` and `SignalRegressor`. The first documents them."""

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
    max_channels: int | None = None

    #: Whether it predicts a number, and not a class.
    _is_regression: ClassVar[bool] = False


def check_settings(settings: Settings) -> None:
    check_choice("selector", settings.selector, SELECTORS)
    check_integer("n_features", settings.n_features)
    if settings.max_channels is not None:
        check_integer("max_channels", settings.max_channels)
    classifier = settings.classifier
    if settings._is_regression:
        _check_regression(settings)
    elif not hasattr(classifier, "fit"):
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


def _check_regression(settings: Settings) -> None:
    regressor = settings.classifier
    if not hasattr(regressor, "fit"):
        check_choice("for a regression, classifier", regressor, REGRESSORS)
    elif hasattr(regressor, "__sklearn_tags__") and is_classifier(regressor):
        raise InputError(f"a regression needs a regressor, and {type(regressor).__name__} is not")
    if settings.class_weight is not None:
        raise InputError("a regression has no classes for class_weight; use sample_weight")
    if settings.weighting == "activity":
        raise InputError('a regression weighs its windows as "equal" or by "level"')


def new_transformers(settings: Settings) -> list[SignalTransformer]:
    """Return unfitted copies of the features, with the model's band and threads."""
    features = settings.features
    if features is None:
        features = LightWaveS((1,), candidates="mixed") if settings._is_regression else LightWaveS()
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
    has_windows = settings.window not in (None, AUTO) and not settings._is_regression
    return len(given) == 1 and isinstance(given[0], OnePass) and has_windows
