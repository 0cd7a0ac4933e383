"""Selection, classifiers and model files, for any of the transforms."""

# These are here so that `--help` need not import scikit-learn.
CLASSIFIERS = ("ridge", "forest", "logistic")
REGRESSORS = ("ridge", "forest")
SELECTORS = ("ridge", "anova-mrmr", None)
