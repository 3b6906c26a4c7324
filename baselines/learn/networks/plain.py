"""Two short networks to train as they are, or to copy and change.

Each takes float observations (B, side, side, planes) and returns `(logits, values)`: a logit for
each action, and the result that the player to move can expect, from -1 to 1.

In UTTT a cell names the board that the opponent is sent to. Plain layers would have to learn that
for every cell apart, so both networks are told of it: cell c of any board may read board c.
"""

import torch
from torch import Tensor, nn

from uttt_env.games.description import find_game


def mlp(game: str, width: int = 256) -> nn.Module:
    """Fully connected layers. On a CPU it sees many more games a minute than `resnet`."""
    description = find_game(game)
    side, _, planes = description.observation_shape
    if description.block < side:
        return BoardsMlp(planes, width)
    return FlatMlp(side * side * planes, description.action_count, width)


class FlatMlp(nn.Module):
    def __init__(self, inputs: int, actions: int, width: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Flatten(),
            nn.Linear(inputs, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, width // 2),
            nn.ReLU(inplace=True),
        )
        self.policy = nn.Linear(width // 2, actions)
        self.value = nn.Linear(width // 2, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(observations)
        return self.policy(features), self.value(features).tanh().squeeze(1)


class BoardsMlp(nn.Module):
    """For UTTT: the same small layers read each of the nine boards, and a trunk joins them."""

    def __init__(self, planes: int, width: int) -> None:
        super().__init__()
        local, joint = width // 8, width // 2
        self.board = nn.Sequential(
            nn.Linear(9 * planes, 2 * local),
            nn.ReLU(inplace=True),
            nn.Linear(2 * local, local),
            nn.ReLU(inplace=True),
        )
        self.trunk = nn.Sequential(nn.Flatten(), nn.Linear(9 * local, joint), nn.ReLU(inplace=True))
        self.context = nn.Linear(joint, 9 * local)
        # For each board: a logit for each of its cells, and one for sending the opponent there.
        self.policy = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(local, 9 + 1))
        self.value = nn.Sequential(nn.Linear(joint, local), nn.ReLU(), nn.Linear(local, 1))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        # Rows and columns (board row, cell row, board column, cell column) become (board, cell).
        by_board = observations.reshape(-1, 3, 3, 3, 3 * observations.shape[3]).transpose(2, 3)
        boards = self.board(by_board.flatten(3).flatten(1, 2))
        whole = self.trunk(boards)
        scores = self.policy(boards + self.context(whole).view_as(boards))
        logits = scores[:, :, :9] + scores[:, None, :, 9]
        return logits.reshape(-1, 3, 3, 3, 3).transpose(2, 3).flatten(1), self.value(
            whole
        ).tanh().squeeze(1)


def resnet(game: str, channels: int = 32, blocks: int = 2) -> nn.Module:
    """A residual tower of convolutions, as in AlphaZero. It wants a GPU."""
    description = find_game(game)
    side, _, planes = description.observation_shape
    return ResNet(
        side, planes, description.action_count, channels, blocks, description.block < side
    )


class ResNet(nn.Module):
    def __init__(
        self, side: int, planes: int, actions: int, channels: int, blocks: int, has_boards: bool
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(planes, channels, 3, padding=1)
        self.place = nn.Parameter(torch.zeros(channels, side, side))  # Corners are not like edges.
        self.tower = nn.Sequential(*(Block(channels, has_boards) for _ in range(blocks)))
        self.policy = nn.Conv2d(channels, 1, 1)
        self.other_actions = actions - side * side  # A pass is only ever forced, so needs no logit.
        self.value = nn.Sequential(
            nn.Conv2d(channels, 4, 1),
            nn.Flatten(),
            nn.Linear(4 * side * side, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.tower((self.stem(observations.permute(0, 3, 1, 2)) + self.place).relu())
        logits = nn.functional.pad(self.policy(features).flatten(1), (0, self.other_actions))
        return logits, self.value(features).tanh().squeeze(1)


class Block(nn.Module):
    def __init__(self, channels: int, has_boards: bool) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        self.boards = nn.Conv2d(channels, 2 * channels, 3, stride=3) if has_boards else None

    def forward(self, features: Tensor) -> Tensor:
        inner = self.first(features)
        if self.boards is not None:
            # Each cell hears of its own board, and of the board that it sends the opponent to.
            own, target = self.boards(features).chunk(2, dim=1)
            inner = (
                inner + nn.functional.interpolate(own, scale_factor=3) + target.repeat(1, 1, 3, 3)
            )
        return (features + self.second(inner.relu())).relu()
