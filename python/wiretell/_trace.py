"""What an observer sees of one page load, flow or window."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import InputError


@dataclass(init=False, eq=False)
class Trace:
    """Packets as arrays of one length. They need not be in order of time.

    Attributes:
        times: Seconds from the trace's start.
        sizes: Bytes, negative for incoming packets. A Tor cell is 512; a trace of ±1 alone is read as cells.
        span: How long the link was watched, for a device. A page load has none.
        udp: Which packets are UDP, if any.
        dummy: Which packets carry no real byte. A defense may say so, to make its delays exact.
        flow: A flow's names and payloads, for the attacks that read them. It is opaque.
    """

    times: NDArray[np.float64]
    sizes: NDArray[np.int64]
    span: float | None
    udp: NDArray[np.bool_] | None
    dummy: NDArray[np.bool_] | None
    flow: bytes | None = field(repr=False)

    def __init__(
        self,
        times: ArrayLike,
        sizes: ArrayLike,
        span: float | None = None,
        udp: ArrayLike | None = None,
        dummy: ArrayLike | None = None,
        flow: bytes | None = None,
    ) -> None:
        self.times = np.ascontiguousarray(times, np.float64)
        self.sizes = np.ascontiguousarray(sizes, np.int64)
        self.udp = None if udp is None else np.ascontiguousarray(udp, np.bool_)
        self.dummy = None if dummy is None else np.ascontiguousarray(dummy, np.bool_)
        self.span, self.flow = span, flow
        if any(own is not None and own.shape != (self.times.size,) for own in (self.sizes, self.udp, self.dummy)):
            raise InputError("a trace's arrays must have one dimension, and one length")

    def __len__(self) -> int:
        return len(self.times)

    def with_dummies(self, times: ArrayLike, sizes: ArrayLike) -> "Trace":
        """This trace with more packets, which are marked as dummies. One size may stand for all."""
        added = np.ones(np.shape(times), np.bool_)
        own = np.zeros(len(self), np.bool_) if self.dummy is None else self.dummy
        return Trace(
            np.append(self.times, times),
            np.append(self.sizes, np.broadcast_to(sizes, added.shape)),
            self.span,
            None if self.udp is None else np.append(self.udp, ~added),
            np.append(own, added),
        )


def as_trace(value: Any) -> Trace:
    """A trace from itself, or from a pair of times and sizes."""
    if isinstance(value, Trace):
        return replace(value)
    if isinstance(value, tuple) and len(value) == 2:
        return Trace(*value)
    raise InputError(f"a trace is a wiretell.Trace or a tuple of times and sizes, not {type(value).__name__}")


def as_traces(values: Any) -> list[Trace]:
    """Traces from a list of them, or from WFlib's matrix of direction × time or directions, filled with zeros."""
    if not (isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype != object):
        return [as_trace(value) for value in values]
    rows = [row[row != 0] for row in values.astype(np.float64)]
    return [Trace(np.abs(row) - np.abs(row).min(initial=np.inf), np.sign(row)) for row in rows]
