"""Traffic as Arrow tables and as traces. Keyword arguments are the options of `wiretell extract`."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._call import Paths, call
from ._trace import Trace

Task = Literal["sites", "devices", "apps"]

# `extract` needs an output, which it leaves alone when it keeps its table.
_NOWHERE = {"output": "(memory).parquet"}


def _table(what: str, path: Paths, options: dict[str, Any]) -> pa.Table:
    columns = {}
    for name, values, offsets in call(["extract", what], path, {**options, **_NOWHERE}, "table").take_table():
        if offsets is None:
            columns[name] = pa.array(values)
        else:
            buffers = pa.py_buffer(offsets), pa.py_buffer(values)
            columns[name] = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
    return pa.table(columns)


def packets(path: Paths, **options: Any) -> pa.Table:
    """A row for each IP packet of some captures. Use `.to_pandas()` or `polars.DataFrame(...)` on it."""
    return _table("packets", path, options)


def flows(path: Paths, **options: Any) -> pa.Table:
    """A row for each two-way flow of some captures."""
    return _table("flows", path, options)


def traces(path: Paths, task: Task = "sites", **options: Any) -> pa.Table:
    """A row for each packet of each labelled trace."""
    return _table("traces", path, {"task": task, **options})


def features(path: Paths, task: Task = "sites", set: str | None = None, **options: Any) -> pa.Table:
    """A row of named features for each sample. `wiretell list` names the sets; the default suits the task."""
    return _table("features", path, {"task": task, "set": set, **options})


class Samples(NamedTuple):
    """Labelled samples. Give `groups` to a splitter such as `GroupKFold`; they are numbered in order of time."""

    traces: list[Trace]
    labels: NDArray[np.str_]
    groups: NDArray[np.int64]
    names: list[str]


def load(task: Task, path: Paths, **options: Any) -> Samples:
    """The samples that an audit would use: page loads, a device's active windows, or flows."""
    found, marks = call(["extract", "traces"], path, {"task": task, **options, **_NOWHERE}, "dataset").take_samples()
    labels, groups = np.array([mark[1] for mark in marks], str), np.array([mark[2] for mark in marks], np.int64)
    return Samples(found, labels, groups, [mark[0] for mark in marks])
