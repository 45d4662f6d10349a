"""The commands, as functions. Their keyword arguments are the command line's options, with `_` for `-`."""

import html
import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._call import Path, Paths, call, listed

if TYPE_CHECKING:
    import pandas

Task = Literal["sites", "devices", "apps", "topology"]


class Results(Mapping[str, Any]):
    """What a command found: a mapping of what `--json` prints, which shows itself as the report in a notebook."""

    def __init__(self, reply: _native.Reply) -> None:
        self._reply: _native.Reply | None = reply
        self._json, self._text = reply.json, reply.text

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return dict(json.loads(self._json))

    @cached_property
    def html(self) -> str | None:
        """The report as one page."""
        return self._reply.html() if self._reply else None

    @property
    def verdict(self) -> str:
        """The findings in words."""
        return "\n".join(self.get("verdict", []))

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each attacker against each defense, with columns such as `accuracy.value` and `cost.bandwidth`."""
        import pandas

        return pandas.json_normalize(self["results"])

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self._text.rstrip()

    def __getstate__(self) -> dict[str, Any]:
        return {"_reply": None, "_json": self._json, "_text": self._text, "html": self.html}

    def _repr_html_(self) -> str | None:
        # A frame keeps the page's styles and the notebook's apart.
        frame = '<iframe sandbox style="width:100%;height:40em;border:0" srcdoc="{}"></iframe>'
        return self.html and frame.format(html.escape(self.html))


def _contest(command: str, task: Task, paths: Paths, attacks: Any, defenses: Any, options: dict[str, Any]) -> Results:
    attacks = listed(attacks) + listed(options.pop("attack", None))
    defenses = listed(defenses) + listed(options.pop("defense", None))
    if all(isinstance(own, str) for own in attacks + defenses):
        return Results(call([command, task], paths, {"attack": attacks, "defense": defenses, **options}))
    if task == "topology":
        raise _native.UsageError("the task topology takes SPECs alone; your own attacks and defenses are for traffic")
    from ._plugins import AttackPlug, DefensePlug, plugged, random_state_kept

    (attacks, attack_plugs), (defenses, defense_plugs) = plugged(attacks, AttackPlug), plugged(defenses, DefensePlug)
    options = {"attack": attacks, "defense": defenses, **options}
    with random_state_kept():
        return Results(call([command, task], paths, options, "", attack_plugs, defense_plugs))


def audit(task: Task, path: Paths, attacks: Any = None, defenses: Any = None, **options: Any) -> Results:
    """Scores attacks against no defense and against each defense.

    Args:
        task: What the observer asks.
        path: Files and folders.
        attacks: SPECs such as `"kfp"`, objects with `fit` and `predict_proba`, PyTorch modules, or any of those in an
            `Attack`. The default is the task's.
        defenses: SPECs such as `"front:n=2500"`, or functions `defense(trace, rng)` that return a `Trace`. An object
            that can be called so may also have `fit(traces, labels)`, which gets the training side.
        options: Any other option of `wiretell audit`, as in `split="folds:k=5"`, `bounds=True` or `out="report"`.

    Raises:
        UsageError: The request is wrong.
        InputError: The data cannot answer it, or a defense of yours breaks the contract.
    """
    return _contest("audit", task, path, attacks, defenses, options)


def demo(task: Task = "sites", attacks: Any = None, defenses: Any = None, **options: Any) -> Results:
    """As `audit`, on generated data."""
    return _contest("demo", task, [], attacks, defenses, options)


def tune(task: Task, path: Paths, attacks: Any = None, **options: Any) -> Results:
    """Finds the defense that leaks least within a budget. `results["tuning"]["defense"]` is its SPEC.

    Args:
        task: What the observer asks.
        path: Files and folders.
        attacks: Attacks, as for `audit`, that the finalists face beside the task's own.
        options: Those of `wiretell tune`, as in `max_bandwidth="60%", max_delay="100ms"`.
    """
    return _contest("tune", task, path, attacks, None, options)


def inspect(path: Paths, **options: Any) -> Results:
    """Says what is in some files, and what is odd about them."""
    return Results(call(["inspect"], path, options))


def _run_shard(path: str, options: dict[str, Any]) -> None:
    call(["study"], path, options)


def study(path: Path, client: Any = None, shards: int | None = None, **options: Any) -> Results:
    """Runs a study file, and resumes it if it was stopped.

    Args:
        path: The TOML file.
        client: A `dask.distributed.Client`. Its workers need this wiretell, and the same files at the same paths.
        shards: The tasks to give it. The default is four for each of its threads, and at least 16.
        options: Those of `wiretell study`, as in `out="results"` or `dry_run=True`.
    """
    if client is None or options.get("dry_run"):
        return Results(call(["study"], path, options))
    path = os.path.abspath(path)
    options = {name: os.path.abspath(own) if name in ("out", "checkpoints") else own for name, own in options.items()}
    cells = Results(call(["study"], path, {**options, "dry_run": True}))["cells"]
    count = min(len(cells), shards or max(16, 4 * sum(client.nthreads().values())))
    parts = [{"threads": 1, **options, "shard": f"{nth + 1}/{count}"} for nth in range(count)]
    tasks = [client.submit(_run_shard, path, part, pure=False) for part in parts]
    try:
        client.gather(tasks)
    finally:
        client.cancel(tasks)
    return Results(call(["study"], path, {**options, "merge": True}))
