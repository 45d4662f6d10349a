"""PyTorch layers that can take wiretell's weights."""

from typing import TypeAlias

import torch
from torch import Tensor, nn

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

    @staticmethod
    def take_all(network: nn.Module, weights: Weights) -> None:
        for layer in network.modules():
            if isinstance(layer, Layer):
                layer.take(weights)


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


def take_cell(cells: nn.RNNBase, suffix: str, weight: Tensor) -> None:
    """Gives one layer and direction of an LSTM or a GRU its weights."""
    is_lstm, units, gates = isinstance(cells, nn.LSTM), cells.hidden_size, weight.T.chunk(4)
    orders = ([0, 1, 3, 2], [0, 1, 3, 2]) if is_lstm else ([0, 1, 2], [0, 1, 3])
    of_input, of_state = (torch.cat([gates[gate] for gate in order]) for order in orders)
    # Only a GRU's candidate needs a second bias.
    second_bias = of_state[:, -1] * (torch.arange(len(of_state)) >= 2 * units) * (not is_lstm)
    parts = {
        "weight_ih": of_input[:, : -units - 1],
        "weight_hh": of_state[:, -units - 1 : -1],
        "bias_ih": of_input[:, -1],
        "bias_hh": second_bias,
    }
    for part, values in parts.items():
        getattr(cells, f"{part}_{suffix}").data.copy_(values)
