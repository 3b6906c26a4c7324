"""The games that a diagnosis judges, and whose moves in them."""

import dataclasses
import heapq
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from baselines.analysis.players import seats_called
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
    causes: Losses

    @classmethod
    def of(cls, losses: Losses, games: int) -> "Forfeits | None":
        causes = dataclasses.replace(losses, game=None)  # It leaves out the game lost on the board.
        return cls(losses.forfeits.total(), games, causes) if losses.forfeits else None

    def as_json(self) -> dict[str, Any]:
        causes = []
        for cause, times in self.causes.forfeits.most_common():
            record = self.causes.examples[cause]
            board = record.position().board_string()
            causes.append({"times": times, "reason": record.reason, "position": board})
        return self._asdict() | {"causes": causes}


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


def _seat_in_match(record: GameRecord, first_game: GameRecord, agent_number: int) -> int:
    """The seat of a match's first agent (0), or of its second (1)."""

    def agents(game: GameRecord) -> tuple[str, ...]:
        return game.players[::-1] if seat_of_first(game.index or 0) else game.players

    if record.index is None or not all(record.players) or agents(record) != agents(first_game):
        example = record.players[0] or find_game(record.game).player_names[0]
        raise InputError(
            "These are not the games of one match, so they have no first or second agent. "
            f"Give the side as a player's name or a colour, such as {shown(example)}."
        )
    return seat_of_first(record.index) ^ agent_number


def recorded_games(
    source: object, game: str | None, side: int | str, most: int, seed: int
) -> Played:
    """One player's games among recorded ones: a sample of at most `most`, in whole pairs.

    side: a player's name; a colour; or, in one match, 0 for its first agent and 1 for its second
    """
    who = side if isinstance(side, str) else check_integer("side", side, 0, 1)
    records = _records_in(source, game)
    if (first := next(records, None)) is None:
        raise InputError(f"There are no games to diagnose in {shown(source)}.")
    game, names, losses, count = game or first.game, set[str](), Losses(), 0

    def seated() -> Iterator[SeatedGame]:
        """Every match numbers its games from 0. So a match is known by its players, and by how
        often they have had a game of this number before."""
        nonlocal count
        times_seen, matches = Counter[object](), dict[object, int]()
        for place, record in enumerate(itertools.chain([first], records)):
            if record.game != game:
                raise InputError(f"Expected games of {game}, but one is of {record.game}.")
            names.update(record.players)
            if isinstance(who, str):
                seats = seats_called(who, record)
            else:
                seats = [_seat_in_match(record, first, who)]
            count += bool(seats)
            index = place if record.index is None else record.index
            for seat in seats:
                times_seen[key := (record.players, index, seat)] += 1
                which = frozenset(record.players), times_seen[key]
                match = matches.setdefault(which, len(matches))
                yield SeatedGame(record, seat, pair=match * _MOST_PAIRS + index // 2)
                if record.winner == 1 - seat:
                    losses.add(record)

    sample = heapq.nsmallest(most, seated(), lambda each: sub_seed(seed, each.pair))
    if not sample:
        colours = find_game(game).player_names
        raise unknown("side", side, [*sorted(names - {""})[:_NAMES_LISTED], *colours])
    name, *others = {each.record.players[each.seat] for each in sample}
    notes = ["A rating, and the Elo that it could gain, need the agent itself, not its games."]
    if count > count_games(sample):
        notes.append(f"These games are a sample of its {count:,}.")
    sample.sort(key=lambda each: (each.pair, each.record.index or 0))
    name = name if name and not others else str(side)
    return Played(name, sample, Forfeits.of(losses, count), notes)
