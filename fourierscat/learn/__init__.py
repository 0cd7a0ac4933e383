"""Selection, classifiers, metrics, presets and model files, for either transform."""
