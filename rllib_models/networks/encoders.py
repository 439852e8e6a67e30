"""Encoders read a view by attention from the message. `read` gives a policy's inputs as [size, signal, row].

`heard` is [signal size, signal, row].
"""

import torch
from torch import Tensor, nn

from commgscan.world.layout import TILE_PIXELS, layout_of
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.layers import Conv1x1, rows_last
from rllib_models.settings import Settings

CONTENT_SIZE = 32

_KEY_SIZE = 16
_PATCH_SIZE = 24


class Attention(nn.Module):
    """`forward` gives the encoded cells, and their weights as [cell, signal, row]."""

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention as [row, cell], for one signal a row."""
        return self(view, rows_last(signals[:, None]))[1][:, 0].T


class ObjectAttention(Attention):
    """Over the occupied cells, which are [feature, object, 1, row]. Subclasses score how well each fits the message."""

    scale: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.layout = layout = layout_of(settings)
        scale = torch.ones(layout.object_features, 1, 1, 1)
        scale[layout.distance : layout.blocked] = 1 / (settings.grid_size - 1)
        self.register_buffer("scale", scale, persistent=False)

    def scores(self, cells: Tensor, heard: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, view: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        cells = rows_last(view)[:, :, None] * self.scale
        return cells, self.scores(cells, heard).masked_fill(cells[self.layout.present] == 0, NEVER).softmax(0)


class GridAttention(ObjectAttention):
    """The paper's: a 1×1 convolution, read by dot-product attention from the projected message."""

    def __init__(self, settings: Settings, signal_size: int) -> None:
        super().__init__(settings)
        self.keys = Conv1x1(self.layout.object_features, _KEY_SIZE)
        self.contents = Conv1x1(self.layout.object_features - self.layout.here, CONTENT_SIZE)
        self.query = Conv1x1(signal_size, _KEY_SIZE)
        self.size = CONTENT_SIZE + signal_size

    def scores(self, cells: Tensor, heard: Tensor) -> Tensor:
        return (self.keys(cells) * self.query(heard)[:, None]).sum(0)

    def read(self, view: Tensor, heard: Tensor) -> Tensor:
        cells, weights = self(view, heard)
        # Looks only steer attention. What is read is where an object is, which carries over to new objects.
        return torch.cat([(self.contents(cells[self.layout.here :]).relu() * weights).sum(1), heard])


class PixelAttention(Attention):
    """Embeds each cell's pixels. One head of attention follows the message, and a second finds what it likes."""

    places: Tensor

    def __init__(self, settings: Settings, signal_size: int) -> None:
        super().__init__()
        self.side = side = settings.grid_size
        self.patches = nn.Linear(3 * TILE_PIXELS**2, _PATCH_SIZE)
        self.query = Conv1x1(signal_size, _PATCH_SIZE)
        self.anchor = Conv1x1(_PATCH_SIZE, 1)
        self.size = _PATCH_SIZE + 8 + signal_size
        places = torch.cartesian_prod(torch.arange(side), torch.arange(side)).T.float()
        self.register_buffer("places", places[:, :, None, None], persistent=False)

    def forward(self, view: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        tiles = (
            view.view(-1, self.side, TILE_PIXELS, self.side, 3 * TILE_PIXELS).transpose(2, 3).flatten(3).flatten(1, 2)
        )
        # Ink on white paper, however dim the light.
        paper = view.flatten(1).amax(1).float()[:, None, None]
        cells = rows_last(self.patches(1 - tiles / paper).relu())[:, :, None]
        return cells, (cells * self.query(heard)[:, None]).sum(0).softmax(0)

    def read(self, view: Tensor, heard: Tensor) -> Tensor:
        cells, weights = self(view, heard)
        anchor = self.anchor(cells)[0].softmax(0)
        found, anchored = (self.places * weights).sum(1), (self.places * anchor).sum(1).expand(-1, *heard.shape[1:])
        gap = found - anchored
        looks = (cells * anchor).sum(1).expand(-1, *heard.shape[1:])
        return torch.cat([looks, gap.relu(), (-gap).relu(), found / self.side, anchored / self.side, heard])


def encoder_of(settings: Settings, signal_size: int) -> GridAttention | PixelAttention:
    return (PixelAttention if settings.observation == "pixels" else GridAttention)(settings, signal_size)
