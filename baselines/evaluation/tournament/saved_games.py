"""Rating games that have already been played."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.tournament.counting import GameCounter
from baselines.evaluation.tournament.crosstable import Crosstable
from baselines.evaluation.tournament.result import TournamentResult
from baselines.evaluation.tournament.standings import check_anchor, rank_players
from baselines.reports.wording import listed
from baselines.storage.reading import SET_ASIDE, is_log, stored_matches
from uttt_env.errors import InputError, shown
from uttt_env.files import check_file, file_digest
from uttt_env.games.description import find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.record import GameRecord

Source = str | os.PathLike[str] | MatchResult | TournamentResult | Iterable[GameRecord]
# What is read in a folder. Beside logs or these, a table more often holds results than games.
_GAME_SUFFIXES = (".pgn", ".ggf", ".wtb")
_TABLE_SUFFIXES = (".csv", ".tsv")


def standings(
    sources: Source | Iterable[Source],
    *,
    game: str | None = None,
    anchor: Mapping[str, float] | None = None,
    skip_bad: bool = False,
) -> TournamentResult:
    """Rate the players of saved games, by the same fit as a tournament's.

    sources: files of games, folders, lists of records, or results of matches and tournaments. A
        game that is in several of them counts once
    game: the rules, where a file does not name them
    anchor: fixes the Elo of some players, as in `{"mcts:1000": 1000}`; without it the average is 0
    skip_bad: leave out a PGN, GGF, WTHOR or CSV game that cannot be read, and say so in `notes`
    """
    counter = GameCounter(game and find_game(game).name)
    paths, lists = _sort_out(sources)
    notes = _add_paths(counter, paths, game, skip_bad)
    for records in lists:
        counter.add(records)
    table = counter.crosstable()
    notes += [*filter(None, [counter.left_out_note()]), *_doubts(table)]
    ranking = rank_players(table, check_anchor(anchor, table.names))
    return TournamentResult._of(ranking, game=counter.game, notes=notes, _losses=counter.losses)


def _sort_out(sources: object) -> tuple[list[Path], list[Iterable[GameRecord]]]:
    """The paths, and the lists of records. Loose records make one list."""
    paths: list[Path] = []
    lists: dict[int, Iterable[GameRecord]] = {}  # by identity, so that none is given twice
    loose: list[GameRecord] = []
    is_many = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    for source in sources if is_many else [sources]:  # type: ignore[attr-defined]
        if isinstance(source, GameRecord):
            loose.append(source)
        elif isinstance(source, str | os.PathLike):
            paths.append(Path(source).expanduser())
        elif isinstance(source, MatchResult):
            lists[id(source.records)] = source.records
        elif isinstance(source, TournamentResult) and source.matches:
            lists |= {id(match.records): match.records for match in source.matches.values()}
        elif isinstance(source, Iterable):
            lists[id(source)] = source
        else:
            raise InputError(f"Expected a path or a list of games, not {shown(source)}.")
    return paths, [*lists.values(), loose]


def _add_paths(
    counter: GameCounter, paths: Sequence[Path], game: str | None, skip_bad: bool
) -> list[str]:
    """Count the games at these paths. Return notes on what was passed over."""
    stored = [path for path in paths if path.is_dir() or is_log(path)]
    files, logs = [check_file(path) for path in paths if path not in stored], []
    for match in stored_matches(stored):
        if counter.game not in (None, match.game):
            raise InputError(f"{match.path} holds games of {match.game}, not {counter.game}.")
        logs.append(match.path.resolve())
        counter.add(match.games)

    tables = []
    for folder in filter(Path.is_dir, paths):
        files += (found := list(_files_in(folder, _GAME_SUFFIXES)))
        in_folder = list(_files_in(folder, _TABLE_SUFFIXES))
        if found or any(log.is_relative_to(folder.resolve()) for log in logs):
            tables += in_folder
        elif in_folder:
            files += in_folder
        else:
            raise InputError(f"{folder} holds no match logs and no files of games.")

    notes, copies, digests = [], [], set()
    for file in dict.fromkeys(files):
        if (digest := file_digest(file)) in digests:
            copies.append(str(file))
            continue
        digests.add(digest)
        counter.add(reader := read_games(file, game, skip_bad=skip_bad))
        if reader.skipped:
            counter.left_out["that could not be read"] += reader.skipped
            notes.append(reader.problems[0])
    if copies:
        notes.append(f"Copies of other files were left out: {listed(copies)}.")
    read = {file.resolve() for file in files}
    if unread := [str(table) for table in tables if table.resolve() not in read]:
        notes.append(f"Not read: {listed(unread)}. Name a table itself if it holds games.")
    return notes


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        is_hidden = any(part == SET_ASIDE or part.startswith(".") for part in parts)
        if path.suffix.lower() in suffixes and path.is_file() and not is_hidden:
            yield path


def _doubts(table: Crosstable) -> list[str]:
    notes, spellings = [], dict[str, list[str]]()
    for name in table.names:
        spellings.setdefault(name.casefold(), []).append(name)
    if alike := [" / ".join(names) for names in spellings.values() if len(names) > 1]:
        notes.append(f"Names that differ only in case are different players: {listed(alike)}.")
    if table.meetings.games @ table.meetings.different < 0.9 * table.meetings.games.sum():
        notes.append("Many games repeat move for move. The intervals count repeats once.")
    return notes
