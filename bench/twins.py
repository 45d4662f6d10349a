"""The architectures in PyTorch's own layers: the peers of the benchmark, and the reference for our forward passes.

Run as a script, it prints crates/wiretell-nn/tests/twins.json: their logits on our test weights and inputs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import flow_twins
import torch
import torch.nn.functional as F
from layers import Conv, Dense, Layer, Lengths, Weights, as_image, average, by_step, cut, take_cell
from safetensors.torch import load_file
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent
# The most outputs of a case that the test keeps. All of them are compared here.
KEPT = 200


class Df(nn.Module):
    def __init__(self, steps: int, classes: int) -> None:
        super().__init__()
        widths = [1, 32, 32, 64, 64, 128, 128, 256, 256]
        self.convs = nn.ModuleList(
            Conv(f"block{at // 2}.{at % 2}", (widths[at], widths[at + 1]), (1, 8), (3, 4)) for at in range(8)
        )
        for _ in range(4):
            steps = (steps - 8) // 4 + 1
        self.head = nn.Sequential(
            *(Dense("dense0", steps * 256, 512, normalised=True), nn.ReLU(inplace=True), nn.Dropout(0.7)),
            *(Dense("dense1", 512, 512, normalised=True), nn.ReLU(inplace=True), nn.Dropout(0.5)),
            Dense("output", 512, classes),
        )

    def forward(self, steps: Tensor, extras: Tensor, lengths: Lengths) -> Tensor:
        signal = as_image(steps)
        for at, conv in enumerate(self.convs):
            signal, lengths = cut((F.elu_ if at < 2 else F.relu_)(conv(signal)), lengths)
            if at % 2:
                signal, lengths = cut(F.dropout(F.max_pool2d(signal, (1, 8), (1, 4)), 0.1, self.training), lengths, 4)
        return self.head(by_step(signal))


class Residual(nn.Module):
    def __init__(self, name: str, inputs: int, outputs: int, near: int) -> None:
        super().__init__()
        self.stride = outputs // inputs
        self.first = Conv(f"{name}.0", (inputs, outputs), (1, 3), (2 * near, 0), self.stride, near)
        self.second = Conv(f"{name}.1", (outputs, outputs), (1, 3), (4 * near, 0), 1, 2 * near)
        self.shortcut = Conv(f"{name}.shortcut", (inputs, outputs), (1, 1), stride=2) if inputs != outputs else None

    def forward(self, signal: Tensor, lengths: Lengths) -> tuple[Tensor, Lengths]:
        inner, lengths = cut(F.relu_(self.first(signal)), lengths, self.stride)
        return cut(F.relu_(self.second(inner) + (self.shortcut(signal) if self.shortcut else signal)), lengths)


class Encoder(nn.Module):
    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        self.stem = Conv(f"{name}.stem", (1, width), (1, 7), (3, 3), 2)
        self.blocks = nn.ModuleList(
            Residual(f"{name}.block{at}", width << (max(at - 1, 0) // 2), width << (at // 2), 4 ** (at % 2))
            for at in range(8)
        )

    def forward(self, signal: Tensor, lengths: Lengths) -> Tensor:
        signal, lengths = cut(F.relu_(self.stem(signal)), lengths, 2)
        signal, lengths = cut(F.max_pool2d(signal, (1, 3), (1, 2), (0, 1)), lengths, 2)
        for block in self.blocks:
            signal, lengths = block(signal, lengths)
        return average(signal, lengths)


class VarCnn(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(Encoder(f"encoder{at}", width) for at in range(2))
        self.totals = Dense("totals", 7, 32, normalised=True)
        hidden = Dense("dense", 16 * width + 32, 16 * width, normalised=True)
        self.head = nn.Sequential(hidden, nn.ReLU(inplace=True), nn.Dropout(0.5), Dense("output", 16 * width, classes))

    def forward(self, steps: Tensor, extras: Tensor, lengths: Lengths) -> Tensor:
        parts = [encoder(as_image(steps[..., at : at + 1]), lengths) for at, encoder in enumerate(self.encoders)]
        return self.head(torch.cat([*parts, F.relu(self.totals(extras))], 1))


class Robust(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        image, line = [1, 32, 32, 64, 64], [32, 128, 128, 256, 256, 512, classes]
        self.image = nn.ModuleList(
            Conv(f"image{at // 2}.{at % 2}", (image[at], image[at + 1]), (3, 6), (1, 1)) for at in range(4)
        )
        self.line = nn.ModuleList(
            Conv(f"block{at // 2}.{at % 2}", (line[at], line[at + 1]), (1, 3), (1, 1)) for at in range(6)
        )

    def forward(self, steps: Tensor, extras: Tensor, lengths: Lengths) -> Tensor:
        signal = steps.transpose(1, 2)[:, None]
        for at, conv in enumerate(self.image):
            signal, lengths = cut(F.relu_(conv(signal)), lengths)
            if at % 2:
                pool = (1, 3) if at == 1 else (2, 2)
                signal, lengths = cut(F.dropout(F.max_pool2d(signal, pool), 0.1, self.training), lengths, pool[1])
        # The authors' reshape pairs neighbouring channels, which is the same but for how channels are numbered.
        lengths = None if lengths is None else lengths + signal.shape[-1]
        signal = torch.cat(signal.chunk(2, 1), 3)
        for at, conv in enumerate(self.line):
            if at in (2, 4):
                signal, lengths = cut(F.dropout(F.max_pool2d(signal, (1, 3)), 0.3, self.training), lengths, 3)
            signal, lengths = cut(F.relu_(conv(signal)), lengths)
        return average(signal, lengths)


class Recurrent(Layer):
    def __init__(self, is_lstm: bool, units: int) -> None:
        super().__init__()
        self.is_lstm, self.units = is_lstm, units
        self.cells = (nn.LSTM if is_lstm else nn.GRU)(4, units, 2, batch_first=True, bidirectional=is_lstm)

    def forward(self, steps: Tensor) -> Tensor:
        last = self.cells(steps)[1]
        return torch.cat([last[0][2], last[0][3]], 1) if self.is_lstm else last[1]

    def take(self, weights: Weights) -> None:
        for layer in range(2):
            for way, suffix in [("forward", ""), ("backward", "_reverse")][: 1 + self.is_lstm]:
                take_cell(self.cells, f"l{layer}{suffix}", weights[f"layer{layer}.{way}.weight"])


class Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(Conv("layer0", (4, 64), (1, 3), normalised=False), nn.ReLU(inplace=True)),
            *(Conv("layer1", (64, 64), (1, 3), normalised=False), nn.ReLU(inplace=True)),
            *(nn.Dropout(0.5), nn.MaxPool2d((1, 2))),
        )

    def forward(self, steps: Tensor) -> Tensor:
        return by_step(self.layers(as_image(steps)))


class Slots(nn.Module):
    def __init__(self, body: nn.Module, learnt: int, hidden: int, dropout: float, classes: int) -> None:
        super().__init__()
        self.body = body
        layers = Dense("dense", learnt + 1, hidden), nn.Tanh(), nn.Dropout(dropout), Dense("output", hidden, classes)
        self.head = nn.Sequential(*layers)

    def forward(self, steps: Tensor, extras: Tensor, lengths: Lengths) -> Tensor:
        return self.head(torch.cat([self.body(steps), extras], 1))


def twin(blueprint: dict[str, Any]) -> nn.Module:
    """The network of one of wiretell's blueprints."""
    steps, classes = blueprint["steps"], blueprint["classes"]
    match blueprint["architecture"]:
        case "df":
            return Df(steps, classes)
        case {"var-cnn": {"width": width}}:
            return VarCnn(width, classes)
        case "robust":
            return Robust(classes)
        case "cnn":
            return Slots(Convolutions(), (steps - 4) // 2 * 64, 100, 0.0, classes)
        case {"lstm": {"units": units}}:
            return Slots(Recurrent(True, units), 2 * units, 128, 0.2, classes)
        case {"gru": {"units": units}}:
            return Slots(Recurrent(False, units), units, 128, 0.2, classes)
        case "mlp":
            layers = Dense("layer0", 4, 128), nn.Tanh(), nn.Dropout(0.2), Dense("layer1", 128, 32), nn.Tanh()
            return Slots(nn.Sequential(*layers, nn.Flatten()), steps * 32, 100, 0.2, classes)
    raise ValueError(f"no twin for {blueprint}")


def logits(case: dict[str, Any], weights: Weights) -> list[float]:
    """A case's logits, in double precision. Its first input is full, and runs without masks."""
    blueprint, network = case["blueprint"], twin(case["blueprint"])
    Layer.take_all(network, weights)
    network, found = network.double().eval(), []
    for values, extras in zip(case["steps"], case["extras"], strict=True):
        steps = torch.tensor(values).view(1, -1, blueprint["channels"]).double()
        missing = blueprint["steps"] - steps.shape[1]
        lengths = torch.tensor([steps.shape[1]]) if missing else None
        found += network(F.pad(steps, (0, 0, 0, missing)), torch.tensor([extras]).double(), lengths)[0].tolist()
    return found


def kept_outputs(path: Path) -> list[float]:
    """Some of a case's outputs, counted from the last. Says how far all of wiretell's are from them."""
    case, weights = json.loads(path.read_text()), load_file(path.with_suffix(".safetensors"))
    found = flow_twins.outputs(case, path.with_suffix(""), weights) or logits(case, weights)
    worst = max(abs(ours - theirs) for ours, theirs in zip(case["outputs"], found, strict=True))
    print(f"{path.stem}: {len(found)} outputs up to {max(map(abs, found)):.3g}, off by {worst:.1e}", file=sys.stderr)
    return [float(f"{value:.8g}") for value in found[:: -(1 + len(found) // KEPT)]]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["cargo", "run", "--quiet", "--release", "--example", "cases", folder], cwd=ROOT)
        lines = [f'  "{path.stem}": {kept_outputs(path)}' for path in sorted(Path(folder).glob("*.json"))]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
