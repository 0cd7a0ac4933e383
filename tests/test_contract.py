"""scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import fourierscat as fs

ANY_LENGTH = dict.fromkeys(
    [
        "check_n_features_in_after_fitting",
        "check_transformer_general",
        "check_classifiers_train",
        "check_regressors_train",
    ],
    "it wants an error for another number of columns, which is only another length",
)
REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "the ridge is tuned by leaving cases out, and a repeated case is not left out by its twin"
    ),
    "check_sample_weight_equivalence_on_sparse_data": "scikit-learn 1.6 runs it whatever the tags",
}


@parametrize_with_checks(
    [
        fs.FourierScattering((2, 2), (2, 1)),
        fs.JointScattering(fmin=4000, Q=4),
        fs.LightWaveS(levels=(1,)),
        fs.SignalClassifier(fs.LightWaveS(levels=(1,)), "anova-mrmr", 10),
        fs.SignalRegressor(fs.LightWaveS(levels=(1,)), "anova-mrmr", 10),
    ],
    expected_failed_checks=lambda _: ANY_LENGTH | REPEATS,
)
def test_estimator_checks(estimator, check):
    check(estimator)
