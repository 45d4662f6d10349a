"""Times each Python call beside the command that does the same work.

Usage: python bench/calls.py, with WIRETELL_DATA set, the wheel installed and the command built with --release.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import wiretell

COMMAND = Path(__file__).resolve().parents[1] / "target/release/wiretell"
DATA = Path(os.environ["WIRETELL_DATA"]).resolve()
Work = tuple[str, list[object], Callable[[], object]]


def works(sites: Path, captures: Path, scratch: Path) -> Iterator[Work]:
    table = scratch / "table.parquet"

    def fit() -> object:
        samples = wiretell.load("sites", sites)
        return wiretell.Classifier("kfp:trees=100").fit(samples.traces, samples.labels)

    yield "`inspect`", ["inspect", captures], lambda: wiretell.inspect(captures)
    yield "`packets`", ["extract", "packets", captures, "-o", table], lambda: wiretell.packets(captures)
    yield "`flows`", ["extract", "flows", captures, "-o", table], lambda: wiretell.flows(captures)
    yield "`traces`", ["extract", "traces", sites, "-o", table], lambda: wiretell.traces(sites)
    yield "`features`", ["extract", "features", sites, "-o", table], lambda: wiretell.features(sites)
    yield "`load` and `fit`", ["train", "sites", sites, "--attack", "kfp:trees=100", "-o", scratch / "model"], fit
    yield "`audit`", ["audit", "devices", captures], lambda: wiretell.audit("devices", captures)


def searches(name: str, scratch: Path) -> Iterator[Work]:
    flows, study = DATA / "apps" / name, scratch / "study.toml"
    study.write_text(f"task = 'apps'\npaths = ['{flows}']\nattacks = ['forest']")
    words: list[object] = ["tune", "apps", flows, "--max-delay", "0", "--max-bandwidth", "50%", "--trials", "8"]
    yield "`tune`", words, lambda: wiretell.tune("apps", flows, max_delay=0, max_bandwidth="50%", trials=8)
    yield "`study`", ["study", study], lambda: wiretell.study(study)


def seconds(work: Callable[[], object], scratch: Path) -> float:
    for cell in scratch.glob("*/cells/*"):
        cell.unlink()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(words: list[object], call: Callable[[], object], scratch: Path) -> str:
    def command() -> object:
        return subprocess.run([COMMAND, *map(str, words)], capture_output=True, check=True)

    # The first turn fills the page cache and does Python's imports.
    first, _ = seconds(command, scratch), seconds(call, scratch)
    turns = [(seconds(command, scratch), seconds(call, scratch)) for _ in range(9 if first < 1 else 4)]
    ours, pythons = (statistics.median(own) for own in zip(*turns, strict=True))
    return f"{ours:.3f} | {pythons / ours:.2f}"


def main() -> None:
    inputs = [
        ("sites/facebook-25x30", "devices/iot-sentinel", "brno-android-4"),
        ("sites/wang14", "devices/lsif", "iscx-vpn-12"),
    ]
    rows: dict[str, list[str]] = {}
    for sites, captures, flows in inputs:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            for name, words, call in [*works(DATA / sites, DATA / captures, scratch), *searches(flows, scratch)]:
                rows.setdefault(name, []).append(compare(words, call, scratch))
    print("| Call | Small: command, s | Python over it | Large: command, s | Python over it |\n|---|---|---|---|---|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
