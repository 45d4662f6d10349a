"""The networks for flows in PyTorch and `transformers`: the benchmark's peers, and the reference for our outputs."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from layers import Conv, Dense, Layer, Weights, as_image, by_step, cut, take_cell
from torch import Tensor, nn
from transformers import AlbertConfig, AlbertModel

PAD, CLS, UNK, VOCABULARY, TOKENS = 65536, 65537, 65538, 65539, 128


def albert(sizes: dict[str, Any], folder: Path | None) -> nn.Module:
    """The model in a folder that wiretell exported, or else a new one of some sizes."""
    if folder:
        return AlbertModel.from_pretrained(folder)
    config = AlbertConfig(
        vocab_size=VOCABULARY,
        embedding_size=sizes["embedding"],
        hidden_size=sizes["hidden"],
        num_hidden_layers=sizes["layers"],
        num_attention_heads=sizes["heads"],
        intermediate_size=sizes["feed_forward"],
        hidden_act="gelu_pytorch_tanh",
    )
    return AlbertModel(config, add_pooling_layer=False)


def by_packet(steps: list[float], slots: int, length: int) -> Tensor:
    """One of wiretell's inputs as [slot, token], filled up with PAD."""
    tokens, slot, place = torch.full((slots, length), PAD), -1, 0
    for token in map(int, steps):
        slot, place = (slot + 1, 0) if token == CLS else (slot, place + 1)
        tokens[slot, place] = token
    return tokens


def encode(encoder: nn.Module, tokens: Tensor, masks: bool) -> Tensor:
    return encoder(tokens, attention_mask=tokens != PAD if masks else None).last_hidden_state


class Masked(Layer):
    """The encoder under the head that pre-trains it."""

    def __init__(self, encoder: nn.Module, sizes: dict[str, Any], masks: bool = True) -> None:
        super().__init__()
        self.encoder, self.masks = encoder, masks
        self.dense, self.bias = (
            Dense("masked.dense", sizes["hidden"], sizes["embedding"]),
            nn.Parameter(torch.zeros(VOCABULARY)),
        )

    def forward(self, tokens: Tensor, hidden_places: Tensor) -> Tensor:
        hidden = encode(self.encoder, tokens, self.masks).flatten(0, 1)[hidden_places]
        return F.linear(torch.tanh(self.dense(hidden)), self.encoder.get_input_embeddings().weight, self.bias)

    def take(self, weights: Weights) -> None:
        self.bias.data = weights["masked.output.bias"][0]


class Join(Layer):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(inputs, units, 2, batch_first=True)

    def forward(self, packets: Tensor) -> Tensor:
        return self.cells(packets)[0][:, -1]

    def take(self, weights: Weights) -> None:
        for layer in range(2):
            take_cell(self.cells, f"l{layer}", weights[f"join{layer}.weight"])


class Pert(nn.Module):
    def __init__(self, encoder: nn.Module, blueprint: dict[str, Any], masks: bool = True) -> None:
        super().__init__()
        settings, self.encoder, self.masks = blueprint["architecture"]["pert"], encoder, masks
        hidden, slots = settings["encoder"]["hidden"], blueprint["steps"] // TOKENS
        self.join: nn.Module = Join(hidden, hidden) if settings["is_recurrent"] else nn.Flatten()
        width = hidden if settings["is_recurrent"] else slots * hidden
        self.head = nn.Sequential(
            Dense("dense", width, 768), nn.Tanh(), nn.Dropout(0.5), Dense("output", 768, blueprint["classes"])
        )

    def forward(self, tokens: Tensor) -> Tensor:
        firsts = encode(self.encoder, tokens.flatten(0, 1), self.masks)[:, 0].unflatten(0, tokens.shape[:2])
        return self.head(self.join(torch.where(tokens[..., :1] == CLS, firsts, 0)))


def head(inputs: int, classes: int) -> nn.Module:
    return nn.Sequential(Dense("dense", inputs, 1024), nn.ReLU(), nn.Dropout(0.5), Dense("output", 1024, classes))


def one_hot(values: Tensor, like: Tensor) -> Tensor:
    """Bytes as an image one row high. Anything else is zeros."""
    return as_image(F.one_hot(values.clamp(max=256), 257)[..., :256].to(like.dtype))


class Line(nn.Module):
    """cnn1d and hast1."""

    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__()
        sizes, self.is_one_hot = [(channels, 32), (32, 64)], channels > 1
        self.convs = nn.ModuleList(
            Conv(f"layer{at}", size, (1, width), (width // 2, width // 2), normalised=False)
            for at, size in enumerate(sizes)
        )
        self.head = head(88 * 64, classes)

    def forward(self, steps: Tensor, lengths: Tensor | None) -> Tensor:
        signal = one_hot(steps.long(), steps) if self.is_one_hot else as_image(steps[..., None])
        signal, lengths = cut(signal, lengths)
        for conv in self.convs:
            signal, lengths = cut(F.relu(conv(signal)), lengths)
            signal, lengths = cut(F.max_pool2d(signal, (1, 3), ceil_mode=True), lengths, 3)
        return self.head(by_step(signal))


class Square(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            Conv(f"layer{at}", size, (5, 5), (2, 2), normalised=False) for at, size in enumerate([(1, 32), (32, 64)])
        )
        self.head = head(49 * 64, classes)

    def forward(self, steps: Tensor, lengths: Tensor | None) -> Tensor:
        # Transposed, so that lines run along the axis that `cut` ends and the taps lie as wiretell keeps them.
        signal, lines = (
            steps.view(-1, 1, 28, 28).transpose(2, 3),
            None if lengths is None else (lengths + 111) // 112 * 4,
        )
        for conv in self.convs:
            signal, lines = cut(F.max_pool2d(F.relu(conv(signal)), 2), lines, 2)
        return self.head(by_step(signal.transpose(2, 3)))


class Branch(nn.Module):
    def __init__(self, name: str, width: int, first: int, second: int) -> None:
        super().__init__()
        self.first = Conv(f"{name}0", (256, first), (1, width), normalised=False)
        self.second = Conv(f"{name}1", (first, second), (1, 5), normalised=False)
        self.dense = Dense(f"{name}2", second, 128)

    def forward(self, signal: Tensor, lengths: Tensor | None) -> Tensor:
        signal, lengths = cut(torch.tanh(self.first(signal)), lengths)
        signal, lengths = cut(F.max_pool2d(signal, (1, 2)), lengths, 2)
        signal, lengths = cut(torch.tanh(self.second(signal)), lengths)
        return F.relu(self.dense(F.max_pool2d(signal, (1, 2)).flatten(2).amax(2)))


class Hast2(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([Branch("narrow", 5, 128, 256), Branch("wide", 7, 192, 320)])
        self.join, self.output = Join(256, 92), Dense("output", 92, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        values = tokens.flatten(0, 1)[:, 1:]
        signal, lengths = one_hot(values, self.output.linear.weight), (values < 256).sum(1).clamp(min=1)
        packets = torch.cat([branch(signal, lengths) for branch in self.branches], 1).unflatten(0, tokens.shape[:2])
        return self.output(self.join(torch.where(tokens[..., :1] == CLS, packets, 0)))


def outputs(case: dict[str, Any], folder: Path, weights: Weights) -> list[float] | None:
    """What wiretell should give for one of its test cases, in double precision; None if it is no network for flows."""
    blueprint, inputs = case["blueprint"], case["steps"]

    def ready(network: nn.Module) -> nn.Module:
        Layer.take_all(network, weights)
        return network.double().eval()

    def packets(length: int) -> Tensor:
        return torch.stack([by_packet(steps, blueprint["steps"] // length, length) for steps in inputs])

    classes, lengths = blueprint["classes"], torch.tensor([max(len(steps), 1) for steps in inputs])

    def dense(filler: float) -> Tensor:
        return torch.tensor([steps + [filler] * (blueprint["steps"] - len(steps)) for steps in inputs]).double()

    match blueprint["architecture"]:
        case {"albert": sizes}:
            encoder, tokens = albert(sizes, folder), packets(TOKENS)[:, 0]
            logits = ready(Masked(encoder, sizes))(tokens, tokens.flatten() == UNK)
            loss = F.cross_entropy(logits, torch.tensor([int(token) for extras in case["extras"] for token in extras]))
            return [*encode(encoder, tokens, True)[tokens != PAD].flatten().tolist(), loss.item()]
        case {"pert": settings}:
            found = ready(Pert(albert(settings["encoder"], folder), blueprint))(packets(TOKENS))
        case "cnn1d":
            found = ready(Line(1, 25, classes))(dense(0), lengths)
        case "hast1":
            found = ready(Line(256, 5, classes))(dense(PAD), lengths)
        case "cnn2d":
            found = ready(Square(classes))(dense(0), lengths)
        case "hast2":
            found = ready(Hast2(classes))(packets(101))
        case _:
            return None
    return found.flatten().tolist()
