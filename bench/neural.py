"""Times each architecture beside its PyTorch twin on two threads, and prints the table of docs/performance.md.

Usage: python bench/neural.py [--eager] [NAME...]. `--eager` leaves out torch.compile, which takes most of the time.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from flow_twins import CLS, TOKENS, UNK, Masked, Pert, albert
from layers import Conv
from twins import ROOT, twin

THREADS, SECONDS = 2, 3.0
# Without these, glibc hands PyTorch fresh pages for every large tensor, which would flatter us.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


def blueprint(architecture: object, steps: int, channels: int, extras: int, classes: int) -> dict[str, Any]:
    return {"architecture": architecture, "steps": steps, "channels": channels, "extras": extras, "classes": classes}


def encoder(embedding: int, hidden: int, layers: int, heads: int, feed_forward: int) -> dict[str, Any]:
    sizes = {"embedding": embedding, "hidden": hidden, "layers": layers, "heads": heads, "feed_forward": feed_forward}
    return sizes | {"gelu": "tanh", "epsilon": 1e-12}


def pretraining(sizes: dict[str, Any]) -> dict[str, Any]:
    return blueprint({"albert": sizes}, TOKENS, 1, 0, sizes["hidden"])


def fine_tuning(sizes: dict[str, Any]) -> dict[str, Any]:
    pert = {"encoder": sizes, "is_recurrent": False, "is_frozen": False, "token_dropout": 0}
    return blueprint({"pert": pert}, 5 * TOKENS, 1, 0, 12)


SMALL, MEDIUM, PAPER = encoder(64, 128, 2, 4, 256), encoder(64, 256, 4, 4, 1024), encoder(128, 768, 12, 12, 3072)
CASES = {
    "df": (blueprint("df", 5000, 1, 0, 100), 32),
    "varcnn": (blueprint({"var-cnn": {"width": 64}}, 5000, 2, 7, 100), 32),
    "robust-fp": (blueprint("robust", 1800, 2, 0, 100), 32),
    "cnn": (blueprint("cnn", 40, 4, 1, 22), 128),
    "lstm": (blueprint({"lstm": {"units": 8}}, 40, 4, 1, 22), 128),
    "lstm:units=128": (blueprint({"lstm": {"units": 128}}, 40, 4, 1, 22), 128),
    "gru": (blueprint({"gru": {"units": 32}}, 40, 4, 1, 22), 128),
    "mlp": (blueprint("mlp", 40, 4, 1, 22), 128),
    "pretrain": (pretraining(SMALL), 32),
    "pert": (fine_tuning(SMALL), 32),
    "pretrain:size=medium": (pretraining(MEDIUM), 32),
    "pert:size=medium": (fine_tuning(MEDIUM), 8),
    "pretrain:size=paper": (pretraining(PAPER), 8),
    "pert:size=paper": (fine_tuning(PAPER), 2),
}


def median_seconds(work: Callable[[], object]) -> float:
    for _ in range(2):
        work()
    began, times = time.perf_counter(), list[float]()
    while len(times) < 3 or time.perf_counter() - began < SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peer(name: str, setting: str) -> tuple[torch.nn.Module, tuple[object, ...], torch.Tensor]:
    """A network, its inputs and their labels."""
    sizes, batch = CASES[name]
    labels, tokens = torch.arange(batch) % sizes["classes"], torch.randint(1 << 16, (batch, 5, TOKENS))
    tokens[..., 0] = CLS
    match sizes["architecture"]:
        case {"pert": {"encoder": inner}}:
            return Pert(albert(inner, None), sizes, masks=False), (tokens,), labels
        case {"albert": inner}:
            packets, hidden = tokens[:, 0].clone(), torch.arange(batch * TOKENS).view(batch, -1)[:, 1:115:6].flatten()
            labels, packets.view(-1)[hidden] = packets.view(-1)[hidden], UNK
            return Masked(albert(inner, None), inner, masks=False), (packets, hidden), labels
    network = twin(sizes)
    for layer in network.modules():
        if isinstance(layer, Conv):
            layer.pad_evenly()
    if setting != "eager":
        network = network.to(memory_format=torch.channels_last)
    return (
        network,
        (torch.randn(batch, sizes["steps"], sizes["channels"]), torch.randn(batch, sizes["extras"]), None),
        labels,
    )


def pytorch(name: str, setting: str) -> list[float]:
    """The seconds of a training step and of a batch's answers."""
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    network, inputs, labels = peer(name, setting)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    run = torch.compile(network) if setting == "compiled" else network

    def learn() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(run(*inputs), labels).backward()
        optimiser.step()

    learning = median_seconds(learn)
    network.eval()
    with torch.inference_mode(), torch._inductor.config.patch(freezing=True):
        return [learning, median_seconds(lambda: run(*inputs))]


def figures(command: list[object], environment: dict[str, str]) -> list[float]:
    printed = subprocess.check_output(list(map(str, command)), env=os.environ | environment)
    return [float(word) for word in printed.split()]


def row(name: str, settings: list[str]) -> list[str]:
    sizes, batch = CASES[name]
    step = [ROOT / "target/release/examples/step", json.dumps(sizes), batch, SECONDS]
    settings = [
        setting for setting in settings if setting != "channels-last" or not name.startswith(("pert", "pretrain"))
    ]
    ours = figures(step, {"RAYON_NUM_THREADS": str(THREADS)})
    theirs = {setting: figures([sys.executable, __file__, "peer", name, setting], KEEP_MEMORY) for setting in settings}
    cells = [f"`{name}`", str(batch)]
    for job, seconds in enumerate(ours):
        best, setting = min((times[job], setting) for setting, times in theirs.items())
        cells += [f"{seconds * 1e3:.2f}", f"{best * 1e3:.2f} ({setting})", f"{best / seconds:.1f}x"]
    # An encoder by itself answers nothing.
    return cells[:5] + ["", "", ""] if name.startswith("pretrain") else cells


def main(words: list[str]) -> None:
    settings = ["eager", "channels-last"] + ["compiled"] * ("--eager" not in words)
    subprocess.check_call(["cargo", "build", "--quiet", "--release", "--bins", "--examples"], cwd=ROOT)
    print(f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}\n")
    print("| Network | Batch | Step, ms | PyTorch's | Ahead by | Answers, ms | PyTorch's | Ahead by |")
    print("|---" * 8 + "|")
    for name in [word for word in words if word != "--eager"] or CASES:
        print(f"| {' | '.join(row(name, settings))} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        print(*pytorch(*sys.argv[2:]))
    else:
        main(sys.argv[1:])
