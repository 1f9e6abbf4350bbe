"""scikit-learn estimators, thin over `fewlabels.core`."""
