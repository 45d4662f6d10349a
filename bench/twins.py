"""The architectures in PyTorch's own layers: the peers of the benchmark, and the reference for our forward passes.

Run as a script, it prints crates/wiretell-nn/tests/twins.json: their logits on our test weights and inputs.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent
Weights = dict[str, Tensor]
# Each sequence's steps, or None where all are full, as in the published networks.
Lengths: TypeAlias = Tensor | None


def cut(signal: Tensor, lengths: Lengths, stride: int = 1) -> tuple[Tensor, Lengths]:
    """Zeroes what lies past each sequence's end, after a layer of some stride."""
    if lengths is None:
        return signal, None
    lengths = ((lengths + stride - 1) // stride).clamp(max=signal.shape[-1])
    mask = torch.arange(signal.shape[-1]) < lengths.view(-1, *[1] * (signal.dim() - 1))
    return signal * mask, lengths


def average(signal: Tensor, lengths: Lengths) -> Tensor:
    return signal.flatten(2).mean(2) if lengths is None else signal.flatten(2).sum(2) / lengths[:, None]


def take_norm(norm: nn.BatchNorm1d | nn.BatchNorm2d, weights: Weights, name: str) -> None:
    norm.weight.data, norm.bias.data = weights[f"{name}.affine"]
    norm.running_mean, norm.running_var = weights[f"{name}.moments"]


class Layer(nn.Module):
    """A module that knows where wiretell keeps its weights."""

    def take(self, weights: Weights) -> None:
        raise NotImplementedError


class Conv(Layer):
    """A convolution, with batch normalisation or else a bias. Sequences are images one row high, since PyTorch's
    faster channels-last layout exists for images alone."""

    def __init__(
        self,
        name: str,
        channels: tuple[int, int],
        kernel: tuple[int, int],
        padding: tuple[int, int] = (0, 0),
        stride: int = 1,
        dilation: int = 1,
        normalised: bool = True,
    ) -> None:
        super().__init__()
        self.name, self.surplus = name, padding[0] - padding[1]
        self.even_padding = (sum(padding) + 1) // 2
        pads = (kernel[0] // 2, max(padding))
        self.conv = nn.Conv2d(*channels, kernel, (1, stride), pads, (1, dilation), bias=not normalised)
        self.norm = nn.BatchNorm2d(channels[1]) if normalised else None

    def forward(self, signal: Tensor) -> Tensor:
        steps = -(-signal.shape[-1] // self.conv.stride[1])
        signal = self.conv(signal)
        if self.surplus:
            signal = signal[..., :steps] if self.surplus > 0 else signal[..., -steps:]
        return self.norm(signal) if self.norm else signal

    def pad_evenly(self) -> None:
        """As WFlib does. The work is the same, and PyTorch is much faster without the surplus to drop."""
        self.conv.padding, self.surplus = (self.conv.kernel_size[0] // 2, self.even_padding), 0

    def take(self, weights: Weights) -> None:
        outputs, inputs, height, width = self.conv.weight.shape
        self.conv.weight.data = weights[f"{self.name}.weight"].view(height, width, inputs, outputs).permute(3, 2, 0, 1)
        if self.norm:
            take_norm(self.norm, weights, self.name)
        elif self.conv.bias is not None:
            self.conv.bias.data = weights[f"{self.name}.bias"][0]


class Dense(Layer):
    def __init__(self, name: str, inputs: int, outputs: int, normalised: bool = False) -> None:
        super().__init__()
        self.name, self.linear = name, nn.Linear(inputs, outputs, bias=not normalised)
        self.norm = nn.BatchNorm1d(outputs) if normalised else None

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(self.linear(rows)) if self.norm else self.linear(rows)

    def take(self, weights: Weights) -> None:
        self.linear.weight.data = weights[f"{self.name}.weight"].T
        if self.norm:
            take_norm(self.norm, weights, self.name)
        else:
            self.linear.bias.data = weights[f"{self.name}.bias"][0]


def as_image(steps: Tensor) -> Tensor:
    return steps.transpose(1, 2)[:, :, None]


def by_step(signal: Tensor) -> Tensor:
    return signal.permute(0, 2, 3, 1).flatten(1)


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
                gates = weights[f"layer{layer}.{way}.weight"].T.chunk(4)
                orders = ([0, 1, 3, 2], [0, 1, 3, 2]) if self.is_lstm else ([0, 1, 2], [0, 1, 3])
                of_input, of_state = (torch.cat([gates[gate] for gate in order]) for order in orders)
                # Only a GRU's candidate needs a second bias.
                second_bias = of_state[:, -1] * (torch.arange(len(of_state)) >= 2 * self.units) * (not self.is_lstm)
                parts = {
                    "weight_ih": of_input[:, : -self.units - 1],
                    "weight_hh": of_state[:, -self.units - 1 : -1],
                    "bias_ih": of_input[:, -1],
                    "bias_hh": second_bias,
                }
                for part, values in parts.items():
                    getattr(self.cells, f"{part}_l{layer}{suffix}").data.copy_(values)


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


def logits(path: Path) -> list[float]:
    """A case's logits, in double precision. Its first input is full, and runs without masks."""
    case, weights = json.loads(path.read_text()), load_file(path.with_suffix(".safetensors"))
    blueprint, network = case["blueprint"], twin(case["blueprint"])
    for layer in network.modules():
        if isinstance(layer, Layer):
            layer.take(weights)
    network, found = network.double().eval(), []
    for values, extras in zip(case["steps"], case["extras"], strict=True):
        steps = torch.tensor(values).view(1, -1, blueprint["channels"]).double()
        missing = blueprint["steps"] - steps.shape[1]
        lengths = torch.tensor([steps.shape[1]]) if missing else None
        found += network(F.pad(steps, (0, 0, 0, missing)), torch.tensor([extras]).double(), lengths)[0].tolist()
    return [float(f"{logit:.8g}") for logit in found]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["cargo", "run", "--quiet", "--release", "--example", "cases", folder], cwd=ROOT)
        lines = [f'  "{path.stem}": {logits(path)}' for path in sorted(Path(folder).glob("*.json"))]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
