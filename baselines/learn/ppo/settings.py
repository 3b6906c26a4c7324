"""Every setting of `train_league` and `train_ppo`."""

from dataclasses import dataclass

from baselines.learn.runs.settings import TimedSettings
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError, check_integer, shown
from uttt_env.games.description import SYMMETRY_COUNT
from uttt_env.settings import setting

_MAX_SAMPLES = 2**22  # in one rollout
_GAMES = 1, 2**16


@dataclass(frozen=True, kw_only=True)
class PpoSettings(TimedSettings):
    command, axis = "train ppo", "steps"

    steps: int | None = setting(None, "Train on this many moves, in place of minutes.", (1, 10**15))


@dataclass(frozen=True, kw_only=True)
class LeagueSettings(PpoSettings):
    """There is no discount: a win is worth the same whenever it comes."""

    command = "train league"

    hidden: int = setting(128, "Units in the last hidden layer: a multiple of 8.", (8, 2048))

    ladder: tuple[str, ...] = setting(
        ("random", "mcts:10", "mcts:30", "mcts:100"), "The curriculum's opponents, weakest first."
    )
    ladder_games: int = setting(32, "Games at once against the ladder.", _GAMES)
    snapshot_games: int = setting(64, "Games at once against earlier copies of itself.", _GAMES)
    mirror_games: int = setting(416, "Games at once in which it plays both sides.", _GAMES)
    snapshots: int = setting(4, "How many earlier copies are kept.", (1, 100))
    snapshot_every: int = setting(50, "Updates between copies.", (1, 10**9))
    opening_plies: int = setting(4, "Random plies first, so it meets others' lines.", (0, 50))

    rollout_steps: int = setting(16, "Steps of every game between updates.", (1, 1024))
    epochs: int = setting(
        1, "Passes over a rollout. On a CPU, a new game costs little more than a pass.", (1, 100)
    )
    minibatch: int = setting(1024, "Moves in one step of the optimiser.", (1, _MAX_SAMPLES))
    learning_rate: float = setting(0.004, "The rate at the start. It falls to zero.", (1e-7, 1))
    gae_lambda: float = setting(0.85, "The lambda of the advantages' estimate.", (0, 1))
    clip: float = setting(
        0.2, "How far a move's probability may change in one update, as a share.", (1e-3, 1)
    )
    entropy_weight: float = setting(0.03, "The entropy's bonus. It falls to zero.", (0, 10))
    value_weight: float = setting(2.0, "How much the value's loss counts.", (0, 100))
    max_gradient_norm: float = setting(0.5, "Longer gradients are cut to this.", (1e-3, 1e6))

    def __post_init__(self) -> None:
        if not self.ladder or isinstance(self.ladder, str):
            raise InputError(f"ladder must be a list of agent specs, not {shown(self.ladder)}.")
        super().__post_init__()
        for spec in self.ladder:
            make_player(spec, self.game).close()
        if self.hidden % SYMMETRY_COUNT:
            raise InputError(f"hidden must be a multiple of {SYMMETRY_COUNT}, not {self.hidden}.")
        games = self.ladder_games + self.snapshot_games + self.mirror_games
        check_integer("All games times rollout_steps", games * self.rollout_steps, 1, _MAX_SAMPLES)
