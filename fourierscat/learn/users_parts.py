"""A user's own classifier or transformer, made ready for its place in a `SignalClassifier`."""

from typing import Any

from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array


def _named(estimator: Any, name: str) -> dict[str, Any]:
    """Return the parameters of this name, those of a pipeline's steps among them."""
    parameters = estimator.get_params()
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


def seeded(estimator: Any, random_state: Any) -> Any:
    """Return a copy in which each `random_state` that was left unset is ours."""
    unset = [key for key, value in _named(estimator, "random_state").items() if value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, random_state))


def for_class_numbers(classifier: Any, classes: Array, random_state: Any) -> Any:
    """Return a copy that can be fitted on indices into `classes`, and gives a score for each."""
    changes: dict[str, Any] = dict.fromkeys(_named(classifier, "decision_function_shape"), "ovr")
    for key, weights in _named(classifier, "class_weight").items():
        if isinstance(weights, dict):
            changes[key] = dict(enumerate(weights_of_classes(weights, classes)))
    return seeded(classifier, random_state).set_params(**changes)


def weights_of_classes(class_weight: dict, classes: Array) -> list[float]:
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # As in scikit-learn, a weight for a class that a fold happens to lack is no mistake.
    if unknown and not all(label in class_weight for label in labels):
        raise InputError(
            f"class_weight names {unknown[0]!r}, which is none of the classes {labels}"
        )
    return [class_weight.get(label, 1.0) for label in labels]
