"""Our attacks and features as scikit-learn estimators.

`X` is a list of `Trace`, as `load` gives, or WFlib's matrix.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._trace import as_traces


class Classifier(ClassifierMixin, BaseEstimator):
    """One of wiretell's attacks.

    Args:
        attack: Its SPEC, as in `"kfp:trees=100"`.
        random_state: Its seed.
        n_jobs: Its threads; the default is one for each core. Results do not depend on it.
    """

    def __init__(self, attack: str = "ensemble", random_state: int | None = 0, n_jobs: int | None = None) -> None:
        self.attack, self.random_state, self.n_jobs = attack, random_state, n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> "Classifier":
        """Trains. An attack that validates holds out each class's last `groups`, or its last samples."""
        self.classes_, classes = np.unique(y, return_inverse=True)
        order = np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
        marks = list(zip(classes.tolist(), order.tolist(), strict=True))
        self.model_ = _native.Model.fit(self.attack, as_traces(X), marks, self.random_state or 0, _threads(self))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """The probability of each of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict(as_traces(X), _threads(self)).reshape(-1, len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class Features(TransformerMixin, BaseEstimator):
    """One of wiretell's feature sets, to put before any classifier. An absent value is NaN.

    Args:
        set: Its name in `wiretell list`.
        n_jobs: Its threads; the default is one for each core.
    """

    def __init__(self, set: str = "kfp", n_jobs: int | None = None) -> None:
        self.set, self.n_jobs = set, n_jobs

    def fit(self, X: Any, y: object = None) -> "Features":
        """Learns nothing: a trace's features depend on that trace alone."""
        self.names_ = self.get_feature_names_out()
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row for each trace."""
        return _native.features(self.set, as_traces(X), _threads(self))[1]

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The names of the columns."""
        return np.array(_native.features(self.set, [], 1)[0], object)


def _threads(estimator: Classifier | Features) -> int:
    return max(estimator.n_jobs or 0, 0)
