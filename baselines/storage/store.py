"""Where one call keeps its games, and the one rule for whether stored games are a player's own."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from baselines.engines.agent import EngineAgent
from baselines.storage.folder import locked
from baselines.storage.identity import Identity, Player
from baselines.storage.same_play import FEWEST_MOVES, Play
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError, check_flag

_MOST_MOVES = 200  # that are asked of a player with no sign of a change
_MOST_MOVES_IN_DOUBT = 2000


class OtherPlayerError(InputError):
    """Stored games are another player's, or may be."""

    def __init__(self, message: str, reason: str = "") -> None:  # Unpickling gives no reason.
        super().__init__(message)
        self.reason = reason  # to follow the player's name


class StoredPlay(Protocol):
    """One player's part in some stored games."""

    turns: int

    def replay(self, most_moves: int) -> Play:
        """Ask it again for some of its moves."""

    def replay_forfeits(self) -> Play:
        """Ask it again where it gave an illegal move or raised an exception."""


@dataclasses.dataclass(frozen=True)
class Store:
    """A locked log or folder. `store / name` is a place inside it, with the same players."""

    path: Path
    trust_log: bool
    plays_here: bool  # whether the games are played in this process
    _watches: contextlib.ExitStack
    _players: dict[int, Player] = dataclasses.field(default_factory=dict)

    def __truediv__(self, name: str) -> "Store":
        return dataclasses.replace(self, path=self.path / name)

    def player(self, agent: BatchAgent, **entry: Any) -> Player:
        """The first call for an agent comes before it plays, with any arguments of `Player`."""
        if id(agent) not in self._players:
            watched = Player(agent, **entry).watched(self.plays_here)
            self._players[id(agent)] = self._watches.enter_context(watched)
        return self._players[id(agent)]

    def check_player(self, agent: BatchAgent, stored: Identity, play: StoredPlay) -> None:
        """Raise OtherPlayerError, unless the stored games count as this agent's."""
        player = self.player(agent)
        if part := player.change_since(stored):
            raise self._changed(agent, f"has changed ({part})")
        is_known = player.is_known_as(stored)
        # An engine may well repeat its moves. Others that do not say so may charge for each.
        can_be_asked = agent.repeatable or isinstance(agent, EngineAgent)
        if agent.repeatable and play.replay_forfeits() is Play.OTHER:
            if not is_known:
                raise self._changed(agent, "no longer forfeits where it did")
            self._need_trust(agent, "no longer forfeits where it did, though it seems unchanged")
        if play.turns and not is_known and stored not in player.checked:
            is_in_doubt = stored.has_other_state_than(player.identity())
            most_moves = _MOST_MOVES_IN_DOUBT if is_in_doubt else _MOST_MOVES
            found = play.replay(most_moves) if can_be_asked else Play.UNSURE
            if found is Play.OTHER:
                raise self._changed(agent, "now plays otherwise")
            if found is Play.UNSURE:
                sign = "holds other data than it did" if is_in_doubt else "may have changed unseen"
                self._need_trust(agent, f"{sign}, and its moves cannot be checked")
            if play.turns >= FEWEST_MOVES:
                player.checked.append(stored)
        player.accept(stored)

    def _changed(self, agent: BatchAgent, reason: str) -> OtherPlayerError:
        return OtherPlayerError(
            f"{self.path} was made with another version of {agent}: it {reason}. Nothing was "
            "changed: restore the agent to resume, or choose another path.",
            reason,
        )

    def _need_trust(self, agent: BatchAgent, reason: str) -> None:
        advice = "If it is the same player, pass trust_log=True (--trust-log)"
        if not self.trust_log:
            raise OtherPlayerError(
                f"{self.path} was not resumed: {agent} {reason}. {advice}; or choose another path.",
                f"{reason}. {advice}",
            )


@contextlib.contextmanager
def watching(path: Path, trust_log: bool, plays_here: bool) -> Iterator[Store]:
    """The store at a path whose lock the caller holds."""
    with contextlib.ExitStack() as watches:
        yield Store(path, check_flag("trust_log", trust_log), plays_here, watches)


@contextlib.contextmanager
def open_store(
    out: str | os.PathLike[str] | None, trust_log: bool, plays_here: bool, is_folder: bool = True
) -> Iterator[Store | None]:
    """None, if nothing is to be stored."""
    if out is None:
        yield None
        return
    path = Path(out).expanduser()
    with locked(path, is_folder), watching(path, trust_log, plays_here) as store:
        yield store
