"""Positions that lie on the training device, so that batches are drawn and turned there."""

import math

import numpy as np
import torch
from torch import Tensor

from baselines.learn.data.examples import Columns
from uttt_env.errors import InputError
from uttt_env.games.description import Game

_BINARY = ("observations", "masks", "features")  # These are held eight to a byte.
_BY_ACTION, _BY_CELL = ("masks", "policies"), ("observations", "ownership")


class DevicePositions:
    """A table with room for `capacity` positions, each with a row of the arrays in `like`."""

    def __init__(self, game: Game, like: Columns, capacity: int, device: torch.device) -> None:
        self.capacity, self.device = capacity, device
        self._shapes = {name: each.shape[1:] for name, each in like.items()}
        try:
            self._tensors = {
                name: torch.empty((capacity, *each.shape[1:]), dtype=each.dtype, device=device)
                for name, each in _packed(like).items()
            }
        except RuntimeError:
            raise InputError(f"{capacity:,} positions do not fit on the device {device}.") from None
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        self._bits_of_byte = torch.tensor(bits, dtype=torch.float32, device=device)
        self._images = torch.tensor(game.symmetries, device=device)
        self._sources = torch.tensor(game.inverse_symmetries, device=device)
        self._cells = game.side**2

    def write(self, start: int, arrays: Columns) -> None:
        """Put positions in the rows from `start` on. After the last row comes the first again."""
        packed = _packed({name: arrays[name] for name in self._tensors})
        count = len(packed["masks"])
        skipped = max(0, count - self.capacity)
        rows = torch.arange(start + skipped, start + count, device=self.device) % self.capacity
        for name, each in packed.items():
            self._tensors[name].index_copy_(0, rows, each[skipped:].to(self.device))

    def batch(self, rows: Tensor, symmetries: Tensor | None = None) -> dict[str, Tensor]:
        """Float tensors of these rows, each through the symmetry that is numbered for it."""
        batch = {}
        for name, column in self._tensors.items():
            chosen, shape = column.index_select(0, rows), self._shapes[name]
            if name in _BINARY:
                bits = self._bits_of_byte.index_select(0, chosen.flatten().long())
                chosen = bits.view(len(rows), -1)[:, : math.prod(shape)].reshape(-1, *shape)
            batch[name] = chosen.float()
        return batch if symmetries is None else self._turned(batch, symmetries)

    def _turned(self, batch: dict[str, Tensor], symmetries: Tensor) -> dict[str, Tensor]:
        sources = self._sources.index_select(0, symmetries)  # (rows, actions)
        for name, each in batch.items():
            if name in _BY_ACTION:
                batch[name] = each.gather(1, sources)
            elif name in _BY_CELL:
                by_cell = each.reshape(len(each), self._cells, -1)
                cell_sources = sources[:, : self._cells, None].expand_as(by_cell)
                batch[name] = by_cell.gather(1, cell_sources).view(each.shape)
            elif name == "actions":
                batch[name] = self._images[symmetries, each.long()].float()
        return batch


def _packed(arrays: Columns) -> dict[str, Tensor]:
    return {
        name: torch.from_numpy(
            np.packbits(each.reshape(len(each), -1), axis=1) if name in _BINARY else each
        )
        for name, each in arrays.items()
    }
