"""The games that a diagnosis judges, and whose moves in them."""

import heapq
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from baselines.evaluation.ledger import seat_of_first
from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.tournament.losses import Losses
from baselines.models.python import is_python_file
from baselines.storage.reading import is_log, stored_matches
from uttt_env.agents.specs import registered_agents
from uttt_env.errors import InputError, check_integer, shown, unknown
from uttt_env.games.description import find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import sub_seed

Games: TypeAlias = MatchResult | os.PathLike[str] | Iterable[GameRecord | str | os.PathLike[str]]
_MOST_PAIRS = 2**32  # of one match
_NAMES_LISTED = 200
_MODEL_ADVICE = {
    ".zip": "Give it as a spec: sb3:FILE.",
    ".onnx": "Give it as a spec: onnx:FILE.",
    ".safetensors": "Give it as a spec: zero:weights=FILE. Or load it into your own module.",
    **dict.fromkeys(
        (".pt", ".pt2", ".pth"),
        "Load it into your module in a Python file, and give the spec py:FILE.py:NAME.",
    ),
}


class SeatedGame(NamedTuple):
    record: GameRecord
    seat: int  # of the player whose moves are judged
    pair: int  # the same for the two games of a match that share an opening


def count_games(games: Iterable[SeatedGame]) -> int:
    """A player's game against itself is listed for both seats, but is one game."""
    return len({id(game.record) for game in games})


class Forfeits(NamedTuple):
    times: int
    games: int
    causes: list[tuple[int, GameRecord]]  # how many games each cost, and the first of them

    @classmethod
    def of(cls, losses: Losses, games: int) -> "Forfeits | None":
        causes = [(count, losses.examples[cause]) for cause, count in losses.forfeits.most_common()]
        return cls(losses.forfeits.total(), games, causes) if causes else None


class Played(NamedTuple):
    name: str
    games: list[SeatedGame]
    forfeits: Forfeits | None  # in all its games, whether judged or not
    notes: list[str]

    def without_repeats(self) -> tuple[list[SeatedGame], list[str]]:
        """The games that differ, since a repeat says nothing new; and the notes."""
        different: dict[object, SeatedGame] = {}
        for game in self.games:
            different.setdefault((game.record.board, tuple(game.record.moves), game.seat), game)
        left_out = count_games(self.games) - count_games(different.values())
        note = f"Games that repeat another move for move are left out: {left_out:,} did."
        return list(different.values()), [*self.notes, note] if left_out else list(self.notes)


def is_games(subject: object) -> bool:
    """Whether it is games or their files, and not an agent, its spec or its Python code."""
    if isinstance(subject, GameRecord):
        raise InputError("A diagnosis needs many games. For one, use review.")
    if not isinstance(subject, str | os.PathLike):
        return isinstance(subject, MatchResult | Iterable) and not callable(subject)
    text = os.path.expanduser(os.fspath(subject)).strip()
    if isinstance(subject, str) and not os.path.exists(text):
        text = re.sub(r"^[^=:,/\\]+=", "", text)  # as in NAME=SPEC
    name = re.split("[:,]", text)[0].strip().lower()
    if isinstance(subject, str) and name in registered_agents():
        return False
    if advice := _MODEL_ADVICE.get(os.path.splitext(name)[1]):
        raise InputError(f"{shown(subject)} looks like a model. {advice}")
    if is_python_file(text) or os.path.isfile(os.path.join(text, "agent.py")):
        return False
    return not isinstance(subject, str) or bool(re.search(r"[./\\]", name)) or os.path.exists(text)


def _records_in(source: Any, game: str | None) -> Iterator[GameRecord]:
    if isinstance(source, str | os.PathLike):
        source = [source]
    stored = []  # They are read together, which tells two versions of one name apart.
    for item in source.records if isinstance(source, MatchResult) else source:
        if isinstance(item, GameRecord):
            yield item
        elif not isinstance(item, str | os.PathLike) or not is_games(item):
            raise InputError(f"Expected a GameRecord or a file of games, not {shown(item)}.")
        elif os.path.isdir(os.path.expanduser(item)) or is_log(item):
            stored.append(item)
        else:
            yield from read_games(item, game)
    yield from itertools.chain.from_iterable(match.games for match in stored_matches(stored))


class _Reader:
    """Finds one player's games in a stream of them, and keeps count of all that go by.

    who: a player's name; a colour; or, in one match, 0 for its first agent and 1 for its second
    """

    def __init__(self, who: int | str, game: str | None) -> None:
        self._who, self.game = who, game
        self._match: tuple[str, str] | None = None  # its first and second agent
        self.names, self.losses, self.count = set[str](), Losses(), 0

    def seated(self, records: Iterable[GameRecord]) -> Iterator[SeatedGame]:
        """Every match numbers its games from 0. So a match is known by its players, and by how
        often they have had a game of this number before."""
        times_seen, matches = Counter[object](), dict[object, int]()
        for place, record in enumerate(records):
            if self.game not in (None, record.game):
                raise InputError(f"Expected games of {self.game}, but one is of {record.game}.")
            self.game = record.game
            self.names.update(record.players)
            seats, index = self._seats(record), place if record.index is None else record.index
            self.count += bool(seats)
            for seat in seats:
                times_seen[key := (record.players, index, seat)] += 1
                match = matches.setdefault(
                    (frozenset(record.players), times_seen[key]), len(matches)
                )
                yield SeatedGame(record, seat, pair=match * _MOST_PAIRS + index // 2)
                if record.winner == 1 - seat:
                    self.losses.add(record)

    def _seats(self, record: GameRecord) -> list[int]:
        if isinstance(self._who, int):
            return [self._seat_in_match(record, self._who)]
        wanted = self._who.lower()
        for names in (record.players, find_game(record.game).player_names):
            if seats := [seat for seat in (0, 1) if wanted and names[seat].lower() == wanted]:
                return seats
        return []

    def _seat_in_match(self, record: GameRecord, agent_number: int) -> int:
        first = seat_of_first(record.index or 0)
        agents = record.players[first], record.players[1 - first]
        self._match = self._match or agents
        if record.index is None or not all(agents) or agents != self._match:
            example = record.players[0] or find_game(record.game).player_names[0]
            raise InputError(
                "These are not the games of one match, so they have no first or second agent. "
                f"Give the side as a player's name or a colour, such as {shown(example)}."
            )
        return first ^ agent_number


def recorded_games(
    source: object, game: str | None, side: int | str, most: int, seed: int
) -> Played:
    """One player's games among recorded ones: a sample of at most `most`, in whole pairs."""
    reader = _Reader(side if isinstance(side, str) else check_integer("side", side, 0, 1), game)
    games = reader.seated(_records_in(source, game))
    sample = heapq.nsmallest(most, games, lambda each: sub_seed(seed, each.pair))
    if not reader.names:
        raise InputError(f"There are no games to diagnose in {shown(source)}.")
    if not sample:
        colours = find_game(str(reader.game)).player_names
        raise unknown("side", side, [*sorted(reader.names - {""})[:_NAMES_LISTED], *colours])
    name, *others = {each.record.players[each.seat] for each in sample}
    notes = ["A rating, and the Elo that it could gain, need the agent itself, not its games."]
    if reader.count > count_games(sample):
        notes.append(f"These games are a sample of its {reader.count:,}.")
    sample.sort(key=lambda each: (each.pair, each.record.index or 0))
    name = name if name and not others else str(side)
    return Played(name, sample, Forfeits.of(reader.losses, reader.count), notes)
