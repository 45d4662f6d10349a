"""Made-up inputs of any size, for timing. They have classes to find, and are like nothing that was tuned to."""

import json
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CELLS = 300
Integers = NDArray[np.int64]


def page_loads(path: Path, traces: int) -> Path:
    """WFlib's layout, with a class for every 100 traces, and at least ten."""
    rng, classes = np.random.default_rng(1), max(10, traces // 100)
    labels = np.arange(traces) % classes
    is_out = (rng.random((classes, CELLS)) < 0.2)[labels] ^ (rng.random((traces, CELLS)) < 0.05)
    times = np.cumsum(rng.exponential(0.02, (traces, CELLS)), axis=1).round(6)
    is_sent = (
        np.arange(CELLS)
        < (rng.integers(CELLS // 2, CELLS - 20, classes)[labels] + rng.integers(0, 20, traces))[:, None]
    )
    np.savez(path, X=np.where(is_out, times, -times) * is_sent, y=labels)
    return path


def _records(
    micros: Integers, hosts: Integers, ports: Integers, is_out: NDArray[np.bool_], sizes: Integers, kept: int
) -> bytes:
    """pcap records of UDP in raw IP, between 192.168.1.HOST and one server, each cut to `kept` bytes."""
    head = [("time", "<u4", 2), ("lengths", "<u4", 2), ("version", ">u2"), ("total", ">u2"), ("rest", ">u2", 4)]
    fields = [*head, ("addresses", ">u4", 2), ("ports", ">u2", 2), ("udp", ">u2", 2), ("payload", "u1", kept - 28)]
    records = np.zeros(len(micros), np.dtype(fields))
    records["time"] = np.column_stack([1_700_000_000 + micros // 10**6, micros % 10**6])
    records["lengths"] = np.column_stack([np.full_like(sizes, kept), sizes])
    records["version"], records["total"], records["rest"], records["udp"][:, 0] = (
        0x4500,
        sizes,
        [0, 0, 0x4011, 0],
        sizes - 20,
    )
    for field, own, other in [("addresses", 0xC0A80100 + hosts, 0xC6336401), ("ports", ports, 4500)]:
        records[field] = np.column_stack([np.where(is_out, own, other), np.where(is_out, other, own)])
    records["payload"][:, :32] = np.random.default_rng(int(micros[0])).integers(0, 256, (len(micros), 32))
    records["payload"][:, 0] = hosts
    return records.tobytes()


_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)


def home(path: Path, packets: int, kept: int = 64) -> Path:
    """One capture of ten devices, at five packets a second. With `kept` at 1500 every packet is whole."""
    rng = np.random.default_rng(2)
    with path.open("wb") as file:
        file.write(_HEADER)
        for first in range(0, packets, 100_000):
            nth = np.arange(first, min(packets, first + 100_000))
            hosts = rng.integers(2, 12, len(nth))
            sizes = np.maximum(kept, 60 * hosts + rng.integers(0, 400, len(nth)))
            micros = nth * 200_000 + rng.integers(0, 200_000, len(nth))
            file.write(_records(micros, hosts, 1024 + nth // 500 % 60_000, rng.random(len(nth)) < 0.5, sizes, kept))
    return path


def flows(folder: Path, count: int) -> Path:
    """Flows of four packets, in ten captures of each of ten apps."""
    rng, nth = np.random.default_rng(3), np.arange(4 * count // 100)
    for capture in range(100):
        app, sizes = np.full_like(nth, 2 + capture % 10), 100 + 40 * (capture % 10) + rng.integers(0, 300, len(nth))
        (folder / f"app{capture % 10}").mkdir(parents=True, exist_ok=True)
        records = _records(capture * 10**10 + nth * 1000, app, 1024 + nth // 4, nth % 2 == 0, sizes, 96)
        (folder / f"app{capture % 10}/{capture}.pcap").write_bytes(_HEADER + records)
    return folder


def network(path: Path, nodes: int) -> Path:
    """Points in a square, each linked to its two nearest earlier ones, in the format of the path's ending."""
    points = np.random.default_rng(4).random((nodes, 2)) * 1000
    lengths = [np.hypot(*(points[:node] - points[node]).T) for node in range(nodes)]
    links = [
        (node, int(other), round(own[other] + 1, 2)) for node, own in enumerate(lengths) for other in own.argsort()[:2]
    ]
    if path.suffix == ".json":
        edges = [{"source": a, "target": b, "dist": km} for a, b, km in links]
        path.write_text(json.dumps({"nodes": [{"id": node} for node in range(nodes)], "edges": edges}))
        return path
    start, node, link, end = {
        ".csv": ("source,target,km\n", "", "n{},n{},{}\n", ""),
        ".gml": ("graph [\n", "node [ id {} ]\n", "edge [ source {} target {} dist {} ]\n", "]"),
        ".graphml": (
            '<graphml><key id="d" for="edge" attr.name="dist"/><graph edgedefault="undirected">',
            '<node id="{}"/>\n',
            '<edge source="{}" target="{}"><data key="d">{}</data></edge>\n',
            "</graph></graphml>",
        ),
    }[path.suffix]
    path.write_text(start + "".join(map(node.format, range(nodes))) + "".join(link.format(*own) for own in links) + end)
    return path
