"""A user's attacks and defenses, in the form that the audit calls."""

import copy
import inspect
import random
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import InputError, UsageError
from ._trace import Trace, as_trace

# Users' code may keep state, or draw from the global generators that are seeded for it, so one call runs at a time.
_ONE_AT_A_TIME = threading.RLock()

_SEQUENCES: dict[str, Callable[[Trace], NDArray[Any]]] = {
    "directions": lambda trace: np.sign(trace.sizes),
    "sizes": lambda trace: trace.sizes,
    # A microsecond keeps the sign of a packet at time 0.
    "times": lambda trace: np.sign(trace.sizes) * (trace.times + 1e-6),
}


@dataclass
class Attack:
    """Your own attack, with what it reads.

    Attributes:
        model: An object with `fit(X, y)` and `predict_proba(X)`, or a `torch.nn.Module` that gives a logit for each
            class. A fresh copy is trained behind each defense, on classes numbered from 0.
        input: What `X` is: a feature set from `wiretell list`; `"directions"`, `"sizes"` or `"times"` for a matrix of
            each packet's signed value; or `"traces"` for a list of `Trace`. The default is the task's feature set, or
            directions for a module.
        length: The packets that such a matrix is cut or filled to.
        name: What the results call it.
        deep: Whether it is a deep attack, so that defenses are not called provisional. A module is.
        epochs: How often a module that has no `fit` passes over the training side.
    """

    model: Any
    input: str | None = None
    length: int = 5000
    name: str | None = None
    deep: bool | None = None
    epochs: int = 30


def _name(thing: Any) -> str:
    if isinstance(thing, Attack):
        return thing.name or _name(thing.model)
    thing = getattr(thing, "func", thing)
    return str(getattr(thing, "name", None) or getattr(thing, "__name__", type(thing).__name__))


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Puts the global generators back as they were."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def plugged(things: Sequence[Any], plug: Callable[[Any, str], object]) -> tuple[list[str], list[object]]:
    """A SPEC for each thing, and a plug for each that is none. No name hides one of the SPECs."""
    taken = {"none", "link"} | {own.strip() for spec in things if isinstance(spec, str) for own in spec.split("+")}
    specs, plugs = [], []
    for thing in things:
        if not isinstance(thing, str):
            stem = re.sub(r"[^\w.-]+", "-", _name(thing)).strip("-") or "own"
            names = [stem, *(f"{stem}-{nth}" for nth in range(2, len(taken) + 3))]
            name = next(name for name in names if name.lower() not in taken and name not in taken)
            taken.add(name)
            plugs.append(plug(thing, name))
        specs.append(thing if isinstance(thing, str) else name)
    return specs, plugs


def _fresh(model: Any, seed: int) -> Any:
    """An untrained copy, whose every unset `random_state` is the seed."""
    if not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    from sklearn.base import clone

    unset = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


class AttackPlug:
    """An attack, for `plugins.rs`."""

    def __init__(self, thing: Any, name: str) -> None:
        attack = thing if isinstance(thing, Attack) else Attack(thing)
        torch, model = sys.modules.get("torch"), attack.model
        is_module = torch is not None and isinstance(model, torch.nn.Module)
        if is_module and not hasattr(model, "fit"):
            from ._torch import ModuleClassifier

            model = ModuleClassifier(model, attack.epochs)
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict_proba")):
            raise UsageError(f"the attack {name} must be an object with fit and predict_proba, or a PyTorch module")
        first = model.steps[0][1] if hasattr(model, "steps") else model
        is_ours = type(first).__module__ == "wiretell._estimators"
        reads = attack.input or ("directions" if is_module else "traces" if is_ours else "auto")
        self.name, self.deep = name, is_module if attack.deep is None else attack.deep
        self.features = None if reads == "traces" or reads in _SEQUENCES else reads
        self._model, self._sequence, self._length = model, _SEQUENCES.get(reads), attack.length

    def _input(self, samples: Any) -> Any:
        if self._sequence is None:
            return samples
        matrix = np.zeros((len(samples), self._length), np.float32)
        for row, trace in zip(matrix, samples, strict=True):
            row[: len(trace)] = self._sequence(trace)[: self._length]
        return matrix

    def fit(self, samples: Any, labels: NDArray[Any], classes: int, seed: int) -> Callable[[Any], NDArray[np.float32]]:
        seen, numbered = np.unique(labels, return_inverse=True)
        with _ONE_AT_A_TIME:
            _seed_globals(seed)
            if torch := sys.modules.get("torch"):
                torch.manual_seed(seed)
            model = _fresh(self._model, seed)
            if len(seen) > 1:
                model.fit(self._input(samples), numbered)

        def predict(samples: Any) -> NDArray[np.float32]:
            scores = np.zeros((len(samples), classes), np.float32)
            if len(seen) == 1 or len(samples) == 0:
                scores[:, seen] = 1
                return scores
            with _ONE_AT_A_TIME:
                _seed_globals(seed)
                own = np.asarray(model.predict_proba(self._input(samples)), np.float32)
            if own.ndim != 2 or len(own) != len(samples) or own.shape[1] < len(seen) or not np.isfinite(own).all():
                wanted = (len(samples), len(seen))
                raise InputError(f"the attack {self.name} must give finite scores of shape {wanted}, not {own.shape}")
            columns = seen[np.asarray(getattr(model, "classes_", range(len(seen))), int)]
            scores[:, columns] = own[:, : len(seen)]
            return scores

        return predict


class _BySite(np.random.Generator):
    """A generator with a stream for each place in the code that draws from it.

    A trace and its prefix then get the same draws, even where the count of earlier draws follows the trace's length.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))
        self._seed = seed
        self._streams: dict[tuple[int, int], np.random.Generator] = {}

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_"):
            return super().__getattribute__(name)
        caller = sys._getframe(1)
        site = caller.f_code.co_firstlineno, caller.f_lasti
        if site not in self._streams:
            self._streams[site] = np.random.default_rng([self._seed, *site])
        return getattr(self._streams[site], name)


def _takes(function: Callable[..., Any], optional: str) -> bool:
    """Whether a function has a second parameter, which it needs or which has this name."""
    parameters = list(inspect.signature(function).parameters.values())[1:2]
    by_place = [own for own in parameters if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
    return any(own.default is own.empty or own.name == optional for own in by_place)


class DefensePlug:
    """A defense, for `plugins.rs`."""

    def __init__(self, defense: Any, name: str) -> None:
        if isinstance(defense, type) or not callable(defense):
            raise UsageError(f"the defense {name} must be a SPEC, or a function from a trace to a trace")
        self.name, self.looks_ahead = name, bool(getattr(defense, "looks_ahead", False))
        self.fit = self._fit if hasattr(defense, "fit") else None
        self._defense, self._takes_rng = defense, _takes(defense, "rng")

    def _fit(self, traces: list[Trace], labels: NDArray[Any]) -> "DefensePlug":
        defense = copy.deepcopy(self._defense)
        with _ONE_AT_A_TIME:
            _seed_globals(0)
            defense.fit(*[traces, labels.astype(np.int64)][: 1 + _takes(defense.fit, "labels")])
        return DefensePlug(defense, self.name)

    def apply(self, trace: Trace, seed: int, is_compared: bool) -> Trace:
        with _ONE_AT_A_TIME:
            _seed_globals(seed)
            if not self._takes_rng:
                return as_trace(self._defense(trace))
            return as_trace(self._defense(trace, _BySite(seed) if is_compared else np.random.default_rng(seed)))
