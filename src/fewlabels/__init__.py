"""Classification from a few labelled rows that were not picked at random."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabels.core.mechanism import Mechanism, MechanismKind
    from fewlabels.errors import InputError
    from fewlabels.estimators.debiased import DebiasedClassifier
    from fewlabels.estimators.few_labels import FewLabelsClassifier
    from fewlabels.estimators.likelihood_ratio import likelihood_ratio_test
    from fewlabels.estimators.loading import load
    from fewlabels.estimators.mechanism import estimate_mechanism
    from fewlabels.estimators.network import CredalNetworkClassifier
    from fewlabels.estimators.self_learning import SelfLearningClassifier
    from fewlabels.estimators.venn_abers import VennAbers
    from fewlabels.estimators.venn_abers_classifier import VennAbersClassifier

__all__ = [
    "CredalNetworkClassifier",
    "DebiasedClassifier",
    "FewLabelsClassifier",
    "InputError",
    "Mechanism",
    "MechanismKind",
    "SelfLearningClassifier",
    "VennAbers",
    "VennAbersClassifier",
    "estimate_mechanism",
    "likelihood_ratio_test",
    "load",
]

_MODULES = {
    "CredalNetworkClassifier": "estimators.network",
    "DebiasedClassifier": "estimators.debiased",
    "FewLabelsClassifier": "estimators.few_labels",
    "InputError": "errors",
    "Mechanism": "core.mechanism",
    "MechanismKind": "core.mechanism",
    "SelfLearningClassifier": "estimators.self_learning",
    "VennAbers": "estimators.venn_abers",
    "VennAbersClassifier": "estimators.venn_abers_classifier",
    "estimate_mechanism": "estimators.mechanism",
    "likelihood_ratio_test": "estimators.likelihood_ratio",
    "load": "estimators.loading",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `fewlabels --help` does not load scikit-learn and numba.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
