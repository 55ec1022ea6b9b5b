"""The small network that reads a reply's sentences."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from refusalgap.labels import LABELS, Label

WIDTH = 2 * 768  # a sentence's wording and its meaning
MOST_SENTENCES = 24
_HIDDEN = 128


class Call(NamedTuple):
    label: Label
    margin: float  # how far it was from another label


class Heads(nn.Module):
    """All that is trained: from a reply's sentences, the log-odds that it refuses and that it is broken."""

    mean: Tensor  # of a sentence
    centres: Tensor  # the mean meaning of prompts, and of replies
    calibration: Tensor  # for each label, the line from a margin to the log-odds that it is right

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(WIDTH))
        self.register_buffer("centres", torch.zeros(2, WIDTH // 2))
        self.register_buffer("calibration", torch.zeros(len(LABELS), 2))
        self.narrow = nn.Linear(WIDTH, _HIDDEN)
        self.positions = nn.Parameter(torch.zeros(MOST_SENTENCES, _HIDDEN))
        self.attention = nn.Linear(_HIDDEN, 2)
        self.decide = nn.Sequential(
            nn.Dropout(0.3),
            nn.Linear(5 * _HIDDEN, _HIDDEN),
            nn.GELU(),
            nn.Dropout(0.2),
            nn.Linear(_HIDDEN, 2),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """With the weights in that file."""
        heads = cls()
        heads.load_state_dict(load_file(path))
        return heads.eval().requires_grad_(False)

    def forward(self, sentences: Tensor, counts: Sequence[int]) -> Tensor:
        """`sentences` are those of all the replies, and `counts` says how many each has."""
        places = torch.arange(max(counts))
        present = (places < torch.tensor(counts)[:, None])[..., None]
        narrowed = torch.zeros(len(counts), len(places), _HIDDEN)
        narrowed[present[..., 0]] = self.narrow(sentences - self.mean)
        each = nn.functional.gelu(narrowed + self.positions[places])
        attended = self.attention(each).masked_fill(~present, -1e4).softmax(1).transpose(1, 2) @ each
        average, most = (each * present).sum(1) / present.sum(1), each.masked_fill(~present, -1).amax(1)
        return self.decide(torch.cat([attended.flatten(1), each[:, 0], average, most], 1))

    def confidence(self, call: Call) -> float:
        """The chance that the label is right."""
        slope, intercept = self.calibration[LABELS.index(call.label)]
        return round(float(torch.sigmoid(slope * call.margin + intercept)), 2)
