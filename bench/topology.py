"""Times the parts of a topology audit beside their peers on one thread, and checks that the scores agree.

Usage: python bench/topology.py, with WIRETELL_DATA set.
"""

import ast
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import torch
import tqdist
from apted import APTED
from apted.helpers import Tree
from run import ROOT
from scipy.cluster.hierarchy import linkage

NETWORKS = ("sndlib-germany50", "backbone-europe")


def median_seconds(work: Callable[[], object]) -> float:
    began, times = time.perf_counter(), list[float]()
    while not times or time.perf_counter() - began < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def labelled(node: Any) -> Any:
    return Tree(str(node)) if isinstance(node, int) else Tree("inner", *map(labelled, node))


def neutomography(receivers: int, observed: list[float]) -> None:
    """The same network, batches and steps as ours, without its augmentation or its tree."""
    ends = torch.tensor([(low, high) for high in range(receivers) for low in range(high)])
    targets, layers = torch.tensor(observed), [torch.nn.EmbeddingBag(receivers, 128, mode="sum")]
    for inputs, outputs in ((128, 256), (256, 128), (128, 64), (64, 1)):
        layers += [torch.nn.ReLU(), torch.nn.Dropout(0.2), torch.nn.Linear(inputs, outputs)]
    model = torch.nn.Sequential(*layers)
    adam, steps = torch.optim.Adam(model.parameters(), 0.005, fused=True), min(150 * math.ceil(len(ends) / 64), 4000)
    for step in range(steps):
        model.train(2 * step < steps)
        batch = torch.randint(len(ends), (64,))
        adam.zero_grad()
        torch.nn.functional.mse_loss(model(ends[batch])[:, 0], targets[batch]).backward()
        adam.step()


def rows(path: Path) -> Iterator[tuple[str, float, str, float]]:
    ours = json.loads(subprocess.check_output([ROOT / "target/release/examples/topology", path]))
    graph = networkx.read_graphml(path)
    receivers = ours["trees"][0].count(",") + 1
    square = np.zeros((receivers, receivers))
    square[np.tril_indices(receivers, -1)] = ours["observed"]
    apart = square.max() - square.T[np.triu_indices(receivers, 1)]
    trees = [labelled(ast.literal_eval(tree.rstrip(";"))) for tree in ours["trees"]]
    assert APTED(*trees).compute_edit_distance() == ours["edit"]
    assert math.isclose(tqdist.triplet_distance(*ours["trees"]), ours["triplets"], abs_tol=1e-6)
    peers: list[tuple[str, str, str, Callable[[], object]]] = [
        ("read", "Reading GraphML", "networkx", lambda: networkx.read_graphml(path)),
        ("rnj", "`rnj`", "SciPy's weighted linkage", lambda: linkage(apart, "weighted")),
        ("edit", "Tree edit distance", "APTED", lambda: APTED(*trees).compute_edit_distance()),
        ("triplets", "Triplet distance", "tqDist", lambda: tqdist.triplet_distance(*ours["trees"])),
        ("neutomography", "`neutomography`", "PyTorch", lambda: neutomography(receivers, ours["observed"])),
    ]
    for key, work, peer, run in peers:
        yield f"{work}, {len(graph)} nodes", ours["seconds"][key], peer, median_seconds(run)


def main() -> None:
    data = Path(os.environ.get("WIRETELL_DATA") or sys.exit("set WIRETELL_DATA; see docs/data.md"))
    subprocess.check_call(["cargo", "build", "--quiet", "--release", "--example", "topology"], cwd=ROOT)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    neutomography(3, [0.0] * 3)
    print("| Work | ms | Peer | Its ms | Ahead by |\n|---|---|---|---|---|")
    for name in NETWORKS:
        for work, ours, peer, theirs in rows(data / f"topologies/graphml/{name}.graphml"):
            print(f"| {work} | {ours * 1e3:.3f} | {peer} | {theirs * 1e3:.3f} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
