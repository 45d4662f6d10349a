"""Times wiretell beside its peers, and prints the tables of docs/performance.md.

Usage: python bench/run.py [learners] [knn] [captures] [commands], with WIRETELL_DATA set.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
WIRETELL = ROOT / "target/release/wiretell"
LEARNER = ROOT / "target/release/examples/learner"
PEERS = (sys.executable, ROOT / "bench/peers.py")
TSHARK_FIELDS = (
    "frame.time_epoch ip.src ip.dst ip.proto ip.len frame.len tcp.srcport tcp.dstport udp.srcport udp.dstport"
)

Row = list[str]


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(*command: object) -> Usage:
    """Runs a command, with its output thrown away."""
    start = time.monotonic()
    # Without TZ, tcpdump looks the time zone up for every packet, which would flatter us.
    environment = os.environ | {"TZ": "UTC"}
    # A child of Python's own would count Python's memory as its peak.
    words = ["time", "--format", "%U %S %M", *map(str, command)]
    done = subprocess.run(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{command[:3]} failed: {done.stderr}")
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Usage(user + system, time.monotonic() - start, kilobytes / 1000)


def figures(*command: object) -> list[float]:
    """The numbers that a command prints. Our learners get one thread, so that their wall time is CPU time."""
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    return [float(word) for word in subprocess.check_output(list(map(str, command)), env=environment).split()]


def versus(work: str, ours: float, peer: str, theirs: float, accuracies: str = "") -> Row:
    return [work, f"{ours:.2f}", peer, f"{theirs:.1f}", f"{theirs / ours:.0f}x", accuracies]


def monitored(data: Path) -> list[Path]:
    return sorted((data / "sites/wang14").glob("*-*"))


def learners(data: Path, scratch: Path) -> Iterator[Row]:
    sites, windows = monitored(data), [data / "devices/lsif", "--task", "devices", "--direction", "out"]
    cases: list[tuple[str, str, int, str, list[object]]] = [
        ("Forest fit, 1,000 trees, k-FP features", "forest", 1000, "kfp", [*sites]),
        ("Forest fit, 100 trees, LSIF windows", "forest", 100, "devices-32", [*windows]),
        ("SVM fit and predict, CUMUL features", "svm", 8, "cumul", [*sites]),
    ]
    for work, learner, setting, features, source in cases:
        measure(WIRETELL, "extract", "features", *source, "--set", features, "-o", scratch / "features.npz")
        arrays = np.load(scratch / "features.npz")
        rows, labels = np.column_stack([arrays["X"], arrays["y"]]), arrays["y"]
        tested = np.zeros(len(labels), bool)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            tested[members[len(members) * 2 // 3 :]] = True
        shape = [int(np.sum(~tested)), rows.shape[1] - 1]
        np.concatenate([shape, rows[~tested].ravel(), rows[tested].ravel()]).astype(np.float32).tofile(scratch / "rows")
        ours, theirs = (figures(*program, learner, setting, scratch / "rows") for program in ((LEARNER,), PEERS))
        timed = 2 if learner == "svm" else 1
        accuracies = f"{ours[2]:.3f}, {theirs[2]:.3f}"
        yield versus(
            f"{work} ({shape[0]:,} x {shape[1]})", sum(ours[:timed]), "scikit-learn", sum(theirs[:timed]), accuracies
        )


def knn(data: Path, scratch: Path) -> Iterator[Row]:
    measure(WIRETELL, "extract", "features", data / "sites/wang14", "--set", "wang-fixed", "-o", scratch / "wang.npz")
    ours = measure(WIRETELL, "reproduce", "wang14", data / "sites/wang14").cpu
    peer = "scikit-learn, one neighbour search alone (18,000 x 1,225)"
    yield versus(
        "`reproduce wang14`, both runs and reading", ours, peer, figures(*PEERS, "neighbours", scratch / "wang.npz")[0]
    )


def long_capture(parts: list[Path], copies: int, path: Path) -> Path:
    """Real captures merged, then repeated, each copy later than the last."""
    once = path.with_suffix(".0")
    measure("mergecap", "-F", "pcap", "-w", once, *parts)
    for copy in range(1, copies):
        measure("editcap", "-F", "pcap", "-t", copy * 30 * 86_400, once, path.with_suffix(f".{copy}"))
    measure("mergecap", "-a", "-F", "pcap", "-w", path, *(path.with_suffix(f".{copy}") for copy in range(copies)))
    return path


def captures(data: Path, scratch: Path) -> Iterator[Row]:
    fields = [word for field in TSHARK_FIELDS.split() for word in ("-e", field)]
    for name, pattern, copies in (("LSIF x 2", "lsif/*/*.pcap", 2), ("FIT x 12", "fit-cset21/pcaps/*.pcap", 12)):
        capture = long_capture(sorted((data / "devices").glob(pattern)), copies, scratch / "long.pcap")
        packets, flows = (
            measure(WIRETELL, "extract", what, capture, "-o", scratch / "out.csv") for what in ("packets", "flows")
        )
        decoded, dumped = measure(WIRETELL, "inspect", capture), measure("tcpdump", "-n", "-q", "-r", capture)
        yield versus(f"`inspect`, {name}", decoded.cpu, "`tcpdump -n -q -r`", dumped.cpu)
        exported = measure("tshark", "-n", "-r", capture, "-T", "fields", *fields)
        yield versus(f"`extract packets` to CSV, {name}", packets.cpu, "`tshark -T fields`", exported.cpu)
        yield versus(
            f"`extract flows` to CSV, {name}",
            flows.cpu,
            "nfstream, no dissection",
            figures(*PEERS, "flows", capture)[0],
        )


def commands(data: Path, scratch: Path) -> Iterator[Row]:
    closed = "audit sites --split time:test=0.3333 --defense none --attack"
    wang, lsif = [data / "sites/wang14"], [data / "devices/lsif"]
    cases: list[tuple[str, str, list[Path]]] = [
        ("demo", "generated", []),
        (f"{closed} ensemble", "Wang, monitored", monitored(data)),
        (f"{closed} kfp", "Wang, monitored", monitored(data)),
        ("audit sites", "Wang", wang),
        ("reproduce wang14", "Wang", wang),
        ("audit devices --attack forest:features=32 --defense none", "LSIF", lsif),
        ("audit devices", "LSIF", lsif),
    ]
    for words, name, paths in cases:
        usage = measure(WIRETELL, *words.split(), *paths, "--out", scratch / "report")
        yield [f"`{words}`", name, f"{usage.cpu:.1f}", f"{usage.wall:.1f}", f"{usage.megabytes:,.0f}"]


Benchmark = Callable[[Path, Path], Iterator[Row]]
TABLES: list[tuple[Row, list[Benchmark]]] = [
    (["Work", "CPU s", "Peer", "Its CPU s", "Ahead by", "Accuracy: ours, its"], [learners, knn, captures]),
    (["Command, with its report", "Data", "CPU s", "Wall s", "Peak MB"], [commands]),
]


def main() -> None:
    data = Path(os.environ.get("WIRETELL_DATA") or sys.exit("set WIRETELL_DATA; see docs/data.md"))
    subprocess.check_call(["cargo", "build", "--quiet", "--release", "--bins", "--examples"], cwd=ROOT)
    for header, benchmarks in TABLES:
        chosen = [benchmark for benchmark in benchmarks if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]]
        if chosen:
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for benchmark in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                for row in benchmark(data, Path(scratch)):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
