"""Measure what encrypted traffic tells an observer, and what it costs to stop it.

>>> import wiretell
>>> wiretell.audit("sites", "traces/", defenses=["front", "tamaraw"])  # doctest: +SKIP
"""

import importlib
import typing

from ._native import VERSION as __version__
from ._native import InputError, UsageError

if typing.TYPE_CHECKING:
    from ._commands import Results, audit, demo, inspect, study, tune
    from ._estimators import Classifier, Features
    from ._plugins import Attack
    from ._tables import Samples, features, flows, load, packets, traces
    from ._trace import Trace

# Imported on first use, so that the command starts without NumPy, and scikit-learn stays optional.
_HOMES = {
    "_commands": ["Results", "audit", "demo", "inspect", "study", "tune"],
    "_estimators": ["Classifier", "Features"],
    "_plugins": ["Attack"],
    "_tables": ["Samples", "features", "flows", "load", "packets", "traces"],
    "_trace": ["Trace"],
}

__all__ = [
    "Attack",
    "Classifier",
    "Features",
    "InputError",
    "Results",
    "Samples",
    "Trace",
    "UsageError",
    "__version__",
    "audit",
    "demo",
    "features",
    "flows",
    "inspect",
    "load",
    "packets",
    "study",
    "traces",
    "tune",
]

if not typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{module}", __name__), name)
        raise AttributeError(f"module 'wiretell' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
