"""Times every command, attack, defense, reader and writer on made-up inputs of three sizes.

Usage: python bench/wide.py [WORD]..., to run the rows that hold any of the words.
The largest capture needs 10 GB in TMPDIR.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import generate
from run import WIRETELL, Usage, measure

SCRATCH = tempfile.TemporaryDirectory()
OUT = Path(SCRATCH.name, "out")


class Input(NamedTuple):
    what: str
    sizes: tuple[int, int, int]
    make: Callable[[int], Path]


def made(ending: str, make: Callable[[Path, int], object]) -> Callable[[int], Path]:
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))

    @cache
    def once(size: int) -> Path:
        make(folder / f"{size}{ending}", size)
        return folder / f"{size}{ending}"

    return once


def converted(source: Input, what: str, ending: str) -> Input:
    make = made(ending, lambda path, size: measure(WIRETELL, "extract", what, source.make(size), "-o", path))
    return source._replace(make=make)


def network(ending: str) -> Input:
    return Input("nodes", (20, 200, 2000), made(ending, generate.network))


LOADS = Input("traces", (200, 10_000, 100_000), made(".npz", generate.page_loads))
HOME = Input("packets", (5000, 300_000, 3_000_000), made(".pcap", generate.home))
WHOLE = Input("packets", (5000, 660_000, 6_600_000), made(".pcap", lambda path, size: generate.home(path, size, 1500)))
FLOWS = Input("flows", (1000, 100_000, 1_000_000), made("", generate.flows))
# One epoch of a network on the larger sizes would take hours.
FEW_LOADS, FEW_FLOWS = LOADS._replace(sizes=(200, 500, 5000)), FLOWS._replace(sizes=(200, 500, 5000))
FEW_PACKETS = HOME._replace(sizes=(2000, 10_000, 100_000))
NETWORK = network(".csv")


def attack_rows(attacks: list[dict[str, str]]) -> Iterator[tuple[str, str, Input]]:
    homes = {"sites": "ensemble knn kfp cumul df tiktok varcnn robust-fp", "devices": "forest cnn lstm gru mlp"}
    for attack in attacks:
        name, is_deep = attack["name"], "patience" in json.dumps(attack)
        task = next((task for task, own in homes.items() if name in own.split()), "apps")
        spec = name + ":epochs=1" * is_deep + ",pretrain=0" * (name == "pert")
        sources = {"sites": (LOADS, FEW_LOADS), "devices": (HOME, FEW_PACKETS), "apps": (FLOWS, FEW_FLOWS)}
        yield f"Attack `{spec}`", f"audit {task} IN --split time --defense none --attack {spec}", sources[task][is_deep]


def rows() -> Iterator[tuple[str, str, Input]]:
    """A name, the command with IN for its input and OUT for its output, and that input."""
    listed, tiny = json.loads(subprocess.check_output([WIRETELL, "list", "--json"])), converted(LOADS, "traces", "")
    for name, source in [
        ("`.npz`", LOADS),
        ("tiny files", tiny),
        ("a table of traces", converted(LOADS, "traces", ".csv")),
        ("whole packets, to 10 GB", WHOLE),
        ("a table of packets", converted(HOME, "packets", ".csv")),
        *((f"a network, `{ending}`", network(ending)) for ending in (".csv", ".json", ".gml", ".graphml")),
    ]:
        yield f"Read {name}", "inspect IN", source
    yield "Read flows", "inspect IN --task apps", FLOWS
    for what, source, endings in [
        ("packets", HOME, ".csv .parquet .npz"),
        ("flows", FLOWS, ".parquet"),
        ("traces", LOADS, ".csv .npz /"),
        ("features", LOADS, ".parquet .npz"),
    ]:
        for ending in endings.split():
            yield f"Write {what}, `{ending}`", f"extract {what} IN -o OUT/made{ending.strip('/')}", source
    yield "Write a defended `.pcap`", "defend devices IN --defense pad -o OUT/made.pcap", HOME
    yield from attack_rows(listed["attacks"])
    for name in (defense["name"] for defense in listed["defenses"] if defense["name"] != "maybenot"):
        words = f"audit devices IN --split time --attack forest:trees=1,features=24 --defense {name}"
        if name in ["front", "tamaraw", "buflo", "wtf-pad", "regulator", "decoy"]:
            yield (
                f"Defense `{name}`",
                f"defend sites IN --defense {name} -o OUT/made.pcap",
                LOADS._replace(sizes=(200, 1000, 10_000)),
            )
        else:
            yield f"Defense `{name}`", words, HOME
    few = "audit topology IN --draws 4 --line-up 2"
    for attack in listed["topology"]["attacks"]:
        yield f"Attack `{attack['name']}`", f"{few} --defense none --attack {attack['name']}", NETWORK
    for defense in listed["topology"]["defenses"]:
        yield f"Defense `{defense['name']}`", f"{few} --attack rnj --defense {defense['name']}", NETWORK
    some = LOADS._replace(sizes=(200, 1000, 10_000))
    yield "`audit sites`", "audit sites IN --out OUT", some
    yield "`audit devices`", "audit devices IN --out OUT", HOME
    yield "`audit apps`", "audit apps IN --out OUT", FLOWS._replace(sizes=(1000, 10_000, 100_000))
    yield "`audit topology`", "audit topology IN --out OUT", NETWORK
    yield "`audit --bounds`", "audit sites IN --attack cumul --defense none --split time --bounds", some
    yield "`tune --trials 8`", "tune sites IN --max-bandwidth 50% --max-delay 0 --trials 8", some
    yield "`train`", "train devices IN -o OUT/model", HOME
    yield "`pretrain --steps 20`", "pretrain IN --steps 20 -o OUT/encoder", FLOWS
    yield "`defend topology`", "defend topology IN --source n0 --seed 1 --attack rnj -o OUT/plan.json", NETWORK


def timed(words: str, path: Path, threads: int) -> Usage:
    """The quickest of three runs, or of as many as start within two seconds of work."""
    arguments = [path if word == "IN" else word.replace("OUT", str(OUT)) for word in words.split()]
    runs: list[Usage] = []
    while len(runs) < 3 and sum(run.wall for run in runs) < 2:
        shutil.rmtree(OUT, ignore_errors=True)
        # Writing back a fresh input would take the second core.
        os.sync()
        runs.append(measure(WIRETELL, *arguments, "--threads", threads))
    return min(runs, key=lambda run: run.wall)


def main() -> None:
    print("| Work | Sizes | Small, s | Usual, s | Ten times that, s | Its peak MB | Second core |")
    print("|---" * 7 + "|")
    for name, words, source in rows():
        if any(word in name for word in sys.argv[1:] or [""]):
            small, usual, large = (timed(words, source.make(size), 2) for size in source.sizes)
            gain = timed(words, source.make(source.sizes[1]), 1).wall / usual.wall
            sizes = " / ".join(f"{size:,}" for size in source.sizes)
            times = " | ".join(f"{usage.wall:.2f}" for usage in (small, usual, large))
            print(f"| {name} | {sizes} {source.what} | {times} | {large.megabytes:,.0f} | {gain:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
