"""Audits attacks of your own beside CUMUL. Usage: python new_attack.py [TRACES]"""

import sys

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

import wiretell


class NearestTotals:
    """Names the class whose mean bytes, each way, are nearest."""

    def totals(self, traces: list[wiretell.Trace]) -> NDArray[np.float64]:
        return np.log1p([[own.sizes.clip(min=0).sum(), -own.sizes.clip(max=0).sum()] for own in traces], dtype=float)

    def fit(self, traces: list[wiretell.Trace], labels: NDArray[np.int64]) -> None:
        totals = self.totals(traces)
        self.means = np.array([totals[labels == label].mean(axis=0) for label in np.unique(labels)])

    def predict_proba(self, traces: list[wiretell.Trace]) -> NDArray[np.float64]:
        nearness = 1 / (1e-9 + np.square(self.totals(traces)[:, None] - self.means).sum(axis=2))
        return np.asarray(nearness / nearness.sum(axis=1, keepdims=True))


attacks = ["cumul", ExtraTreesClassifier(), wiretell.Attack(NearestTotals(), input="traces")]
if len(sys.argv) > 1:
    print(wiretell.audit("sites", sys.argv[1], attacks=attacks, defenses="front"))
else:
    print(wiretell.demo("sites", attacks=attacks, defenses="front"))
