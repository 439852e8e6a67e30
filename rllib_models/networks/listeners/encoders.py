"""Encoders read a view by attention from the message. `read` gives a policy's inputs as [size, signal, row].

Its `signals` are [size, signal, row]. `forward` gives the encoded cells, and their weights as [cell, signal, row].
"""

from typing import Any

import torch
from torch import Tensor, nn

from commgscan.world.layout import FORCE_FLAGS, TILE_PIXELS, layout_of
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.layers import Conv1x1, is_exported, rows_last

_KEY_SIZE = 16
_COSINE_GAIN, _TINY = torch.tensor(4.0), torch.tensor(1e-8)  # Torch would convert plain numbers at every call.
_FIRST_PULL = 2.0  # Its square is the lead in score that an object has over an empty cell, before training.
_PATCH_SIZE, _POSES, _SIDES = 16, 8, 4
# Walls and pixels are many inputs each. At full scale they drown the first faint rewards.
_WALL_GAIN, _PATCH_GAIN = 0.4, 0.3


class ObjectAttention(nn.Module):
    """Over the occupied cells, which are [feature, object, 1, row]. Subclasses score how well each fits the message."""

    scale: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.layout = layout = layout_of(settings.world)
        self.content_size = 96 if settings.world.walled else 32
        scale = torch.ones(layout.object_features, 1, 1, 1)
        scale[layout.distance : layout.blocked] = 1 / (settings.world.grid_size - 1)
        scale[layout.walls : layout.force_direction] = _WALL_GAIN
        self.register_buffer("scale", scale, persistent=False)

    def scores(self, cells: Tensor, signals: Tensor) -> Tensor:
        """Attention's logits: [object, signal, row]."""
        raise NotImplementedError

    def forward(self, view: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """The scaled cells, and their weights."""
        cells = rows_last(view).unsqueeze(2) * self.scale
        absent = cells[self.layout.present].logical_not()
        return cells, self.scores(cells, signals).masked_fill_(absent, NEVER).softmax(0)

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention as [row, object], for one signal a row."""
        return self(view, rows_last(signals[:, None]))[1][:, 0].T


class DotAttention(ObjectAttention):
    """Dot-product attention from the projected message, over a list of objects in the listener's own frame."""

    def __init__(self, settings: Settings, signal_size: int) -> None:
        super().__init__(settings)
        self.keys = Conv1x1(self.layout.object_features, _KEY_SIZE)
        self.contents = Conv1x1(self.layout.object_features - self.layout.here, self.content_size)
        self.query = Conv1x1(signal_size, _KEY_SIZE)
        self.size = self.content_size + signal_size

    def scores(self, cells: Tensor, signals: Tensor) -> Tensor:
        """Each key's dot product with the query."""
        return (self.keys(cells) * self.query(signals)[:, None]).sum(0)

    def read(self, view: Tensor, signals: Tensor) -> Tensor:
        """Where the attended object is, and the signal itself."""
        cells, weights = self(view, signals)
        # Attention's keys are appearance, and its values are position, which carries over to new objects.
        return torch.cat([(self.contents(cells[self.layout.here :]).relu() * weights).sum(1), signals])


class CosineAttention(DotAttention):
    """Each symbol has a query of length one, and an object's score is the sum of their cosines with its key.

    Unbounded scores go on growing for whatever helps in training, such as "red means not a square" when no red square
    is ever the target. Here a symbol can favour such a rule only at the cost of its own meaning.
    """

    def scores(self, cells: Tensor, signals: Tensor) -> Tensor:
        """The summed cosines."""
        queries, keys = self.query.weight, self.keys(cells)
        query = torch.mm(queries / _length(queries), signals.flatten(1)).view(-1, 1, *signals.shape[1:])
        return (keys * query).sum(0) * _COSINE_GAIN / _length(keys)


class BirdsEyeAttention(nn.Module):
    """The paper's: a 1×1 convolution of the grid, and dot-product attention from the projected message over all cells.

    The paper does not say how place reaches the policy. Here each cell has the coordinates 1, its row and its column,
    which are summed under the attention, and under each of the listener's four facing channels.
    Under strict rules a wrong push is final, so a policy also gets the force, and which sides of the attended cell are
    blocked. So does one that reads pixels.
    """

    coordinates: Tensor

    def __init__(self, settings: Settings, signal_size: int) -> None:
        super().__init__()
        layout, side = layout_of(settings.world), settings.world.grid_size
        self.facings = slice(layout.listener, layout.wall)
        self.keys = Conv1x1(layout.grid_channels, _KEY_SIZE)
        self.query = Conv1x1(signal_size, _KEY_SIZE)
        # Attention starts on the objects, each of which has a size. From an even start it can learn to shun the target.
        with torch.no_grad():
            self.keys.weight[0, layout.size : layout.mark] = self.query.bias[0] = _FIRST_PULL
        places = torch.stack(torch.unravel_index(torch.arange(side**2), (side, side))) - (side - 1) / 2
        self.register_buffer("coordinates", torch.cat([torch.ones(1, side**2), places]), persistent=False)
        self.layout, self.side, self.strict = layout, side, settings.world.strict
        self.size = 2 + 1 + 4 * 3 + (FORCE_FLAGS + _SIDES) * settings.world.strict + signal_size  # See `read`.

    def forward(self, view: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """The cells as [channel, cell, row], and their weights."""
        cells = rows_last(view.flatten(1, 2)).float()
        # Keys times query, with the convolution applied to the query once instead of to every cell.
        wanted = (self.keys.weight.T @ self.query(signals).flatten(1)).view(-1, 1, *signals.shape[1:])
        return cells, (cells[:, :, None] * wanted).sum(0).softmax(0)

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention as [row, cell of the grid], for one signal a row."""
        return self(view, rows_last(signals[:, None]))[1][:, 0].T

    def read(self, view: Tensor, signals: Tensor) -> Tensor:
        """The attended place, the attention on the listener's own cell, the listener's pose, and the signal itself."""
        cells, weights = self(view, signals)
        listener = cells[self.facings]
        found = (self.coordinates[1:] @ weights.flatten(1)).view(-1, *signals.shape[1:])
        underfoot = (weights * listener.sum(0)[:, None]).sum(0, keepdim=True)
        pose = (self.coordinates @ listener).flatten(0, 1)[:, None].expand(-1, *signals.shape[1:])
        if not self.strict:
            return torch.cat([found, underfoot, pose, signals])
        force = cells[self.layout.grid_force :].sum(1, keepdim=True).expand(-1, *signals.shape[1:])
        taken = cells[self.layout.size : self.layout.mark].sum(0).unflatten(0, (self.side, self.side))
        blocked = (_neighbours(taken)[:, :, None] * weights).sum(1)
        return torch.cat([found, underfoot, pose, force, blocked, signals])


class PixelAttention(nn.Module):
    """Embeds the pixels of each cell that is not blank. One head of attention follows the message, and a second, the
    anchor, is free. A policy gets the gap between the two, in each of a few poses that the anchor's looks select.
    """

    def __init__(self, settings: Settings, signal_size: int) -> None:
        super().__init__()
        self.side, self.strict = settings.world.grid_size, settings.world.strict
        self.most_drawn = (
            self.side**2 if settings.world.walled else settings.world.distractors[1] + 2
        )  # Objects and listener.
        pixels = 3 * TILE_PIXELS**2
        self.patches = nn.Sequential(nn.LayerNorm(pixels, elementwise_affine=False), nn.Linear(pixels, _PATCH_SIZE))
        self.query = Conv1x1(signal_size, _PATCH_SIZE)
        self.anchor = Conv1x1(_PATCH_SIZE, 1 + _POSES)
        self.size = (
            4 * _POSES + _POSES + 4 + (1 + FORCE_FLAGS + _SIDES) * settings.world.strict + signal_size
        )  # See `read`.

    def forward(self, view: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """The cells are [feature, cell, 1, row]: an embedding, a mask to add to scores, and the cell's number."""
        strips = view[:, : self.side * TILE_PIXELS].reshape(-1, self.side, TILE_PIXELS, self.side, 3 * TILE_PIXELS)
        # Only the drawn cells are gathered, since moving every pixel takes most of the time on a large grid.
        blank = strips.amax(1).amax(2)
        narrow = torch.int32 if is_exported() else torch.int16  # ONNX cannot sum the faster type.
        light = strips.sum(2, dtype=narrow).sum(-1, dtype=torch.int32).flatten(1)
        amounts, numbers = (blank.sum((1, 2), dtype=torch.int32)[:, None] - light).topk(self.most_drawn)
        tiles = strips[torch.arange(strips.shape[0])[:, None], numbers // self.side, :, numbers % self.side]
        patches = self.patches((blank[:, None] - tiles).flatten(2).float()) * _PATCH_GAIN
        masks = torch.where(amounts > 0, 0.0, NEVER)
        cells = rows_last(torch.cat([patches, masks[..., None], numbers[..., None]], -1))[:, :, None]
        return cells, ((cells[:-2] * self.query(signals)[:, None]).sum(0) + cells[-2]).softmax(0)

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention as [row, cell of the grid], for one signal a row."""
        cells, weights = self(view, rows_last(signals[:, None]))
        return weights.new_zeros(len(view), self.side**2).scatter(1, cells[-1, :, 0].T.long(), weights[:, 0].T)

    def read(self, view: Tensor, signals: Tensor) -> Tensor:
        """The gap in each pose, the pose, the edges beside the attended cell, and the signal itself."""
        cells, weights = self(view, signals)
        looks = self.anchor(cells[:-2])
        anchor = (looks[0] + cells[-2]).softmax(0)
        places = torch.stack(torch.unravel_index(cells[-1].long(), (self.side, self.side)))
        found = (places * weights).sum(1)
        gap = found - (places * anchor).sum(1)
        gaps = torch.cat([gap, -gap]).relu().tanh()
        poses = (looks[1:] * anchor).sum(1).softmax(0).expand(-1, *signals.shape[1:])
        edges = torch.cat([1 - found, found + 2 - self.side]).relu()
        inputs = [4 * (poses[:, None] * gaps).flatten(0, 1), poses, edges]
        if self.strict:
            force = (view[:, -1:, :FORCE_FLAGS, 0] > 0).permute(2, 1, 0).expand(-1, *signals.shape[1:])
            numbers, drawn = cells[-1, :, 0].long(), (cells[-2, :, 0] == 0).float()
            taken = drawn.new_zeros(self.side**2, drawn.shape[1]).scatter(0, numbers, drawn)
            beside = _neighbours(taken.unflatten(0, (self.side, self.side))).gather(1, numbers.expand(_SIDES, -1, -1))
            inputs += [(weights * anchor).sum(0, keepdim=True), force.float(), (beside[:, :, None] * weights).sum(1)]
        return torch.cat([*inputs, signals])


_ENCODERS = {
    ("objects", "cosine"): CosineAttention,
    ("objects", "dot"): DotAttention,
    ("grid", "dot"): BirdsEyeAttention,
    ("pixels", "dot"): PixelAttention,
}


def encoder_of(settings: Settings, signal_size: int, attention: str) -> Any:
    """The one that fits a run's observation, with "cosine" or "dot" attention."""
    return _ENCODERS[settings.world.observation, attention](settings, signal_size)


def _neighbours(taken: Tensor) -> Tensor:
    """Whether the cell on each side of each cell is taken, or off the grid: [down, across, row] → [side, cell, row]."""
    padded = nn.functional.pad(taken, (0, 0, 1, 1, 1, 1), value=1)
    return torch.stack([padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2], padded[:-2, 1:-1]]).flatten(1, 2)


def _length(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(0).add_(_TINY).sqrt()
