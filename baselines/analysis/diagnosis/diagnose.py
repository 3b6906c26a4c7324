"""`diagnose`: play or read an agent's games, judge its moves, and name what stands out."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from baselines.analysis.diagnosis import sentences
from baselines.analysis.diagnosis.examination import FINDINGS, Examination, Subject
from baselines.analysis.diagnosis.games import RecordedPlayer, count_games
from baselines.analysis.diagnosis.groups import find_groups
from baselines.analysis.diagnosis.repairs import quick_stand_in
from baselines.analysis.diagnosis.result import Diagnosis
from baselines.analysis.diagnosis.styles import survey
from baselines.analysis.players import can_be_asked
from baselines.evaluation.match import check_games
from baselines.evaluation.match_result import MatchResult
from baselines.games import profile_of
from baselines.games.profile import PositionTest
from baselines.progress import announce_compiling
from baselines.search.agent import SearchAgent, make_searcher
from uttt_env.agents.asking import closing_all
from uttt_env.agents.hand_written import memory_of, verify
from uttt_env.agents.specs import AgentLike, make_player, registered_agents
from uttt_env.errors import InputError, check_flag, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord
from uttt_env.threads import Workers

DEFAULT_GAMES, MAX_GAMES = 100, 20_000
_MODEL_ADVICE = {
    ".zip": "Give it as a spec: sb3:FILE.",
    ".onnx": "Give it as a spec: onnx:FILE.",
    ".safetensors": "Give it as a spec: zero:weights=FILE. Or load it into your own module.",
    **dict.fromkeys(
        (".pt", ".pt2", ".pth"),
        "Load it into your module in a Python file, and give the spec py:FILE.py:NAME.",
    ),
}


def _is_file(subject: object) -> bool:
    """Text is a spec if it starts with an agent's name, and is not plainly a path."""
    if not isinstance(subject, str):
        return isinstance(subject, os.PathLike)
    name = re.split("[:,]", subject.strip())[0].strip().lower()
    if advice := _MODEL_ADVICE.get(os.path.splitext(name)[1]):
        raise InputError(f"{shown(subject)} looks like a model. {advice}")
    is_like_a_path = bool(re.search(r"[./\\]", name)) or os.path.isfile(subject)
    return name not in registered_agents() and is_like_a_path


def _recorded_games(subject: object) -> str | os.PathLike[str] | Iterable[GameRecord] | None:
    """The games or their file; None if the subject is an agent."""
    if isinstance(subject, MatchResult):
        return subject.records
    if isinstance(subject, GameRecord):
        raise InputError("A diagnosis needs many games. For one, use review.")
    if isinstance(subject, str | os.PathLike):
        return subject if _is_file(subject) else None
    return subject if isinstance(subject, Iterable) and not callable(subject) else None


def _find_judge(judge: AgentLike | None, game: str) -> SearchAgent:
    return make_searcher(profile_of(game).diagnosis_judge if judge is None else judge, game)


def diagnose(
    agent: AgentLike | MatchResult | os.PathLike[str] | Iterable[GameRecord],
    *,
    game: str | None = None,
    side: int | str | None = None,
    games: int = DEFAULT_GAMES,
    judge: AgentLike | None = None,
    opponents: Sequence[AgentLike] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
    groups: Mapping[str, PositionTest] | None = None,
    repairs: bool = True,
) -> Diagnosis:
    """Find out where an agent goes wrong, and what to improve first.

    agent: a spec, an Agent, a batch policy or a model, which is rated and plays some matches; or
        games that were played already, as a match's result, a log or other file, or records
    game: for an agent, by default `uttt`; for games, only where their file does not say
    side: whose moves to judge in such games: a player's name or a colour; or, for one match, 0 for
        its first agent (the default) and 1 for its second, in whichever seat
    games: how many games to judge; if there are more, a random sample of this size
    judge: the agent whose search values the moves before the endgame; by default the game's own
    opponents: more players to rate and play against, such as the one that it was trained on
    groups: kinds of position of your own, as a name and a function for each. The function takes a
        `PositionBatch`, and returns a bool for each position
    repairs: whether to measure the Elo gained when a stronger player makes the agent's moves in
        each group of positions, such as the endgame
    """
    games, seed = check_games(check_integer("games", games, 2, MAX_GAMES)), check_seed(seed)
    game = None if game is None else find_game(game).name
    if not isinstance(opponents, list | tuple):
        raise InputError(f"opponents must be a list of agents, not {shown(opponents)}.")
    repairs = check_flag("repairs", repairs)
    announce_compiling(progress)

    if (source := _recorded_games(agent)) is not None:
        if opponents:
            raise InputError("Only an agent can play opponents: these games are over.")
        recorded = RecordedPlayer(source, game, 0 if side is None else side, games, seed)
        game = recorded.games[0].record.game
        notes = ["Repairs, mirror images and styles of play need the agent itself, not its games."]
        if recorded.available > count_games(recorded.games):
            notes.append(f"These games are a sample of its {recorded.available:,}.")
        searcher, found = _find_judge(judge, game), find_groups(find_game(game), groups, FINDINGS)
        with closing_all([searcher]), Workers(workers) as pool:
            subject = Subject(recorded.name, recorded.games, notes)
            return Examination(subject, found, searcher, pool, seed, progress).diagnosis()

    if side is not None:
        raise InputError("side is for a match or a file of games. An agent plays both seats.")
    game = game or "uttt"
    player, searcher = make_player(agent, game), _find_judge(judge, game)
    found = find_groups(find_game(game), groups, FINDINGS)
    given = [player if each is agent else make_player(each, game) for each in opponents]
    with closing_all([player, searcher, *given]), Workers(workers) as pool:
        played = survey(player, given, pool, game=game, games=games, seed=seed, progress=progress)
        notes = [f"The judged games are against {sentences.listed(played.judged_opponents)}."]
        subject = Subject(str(player), played.games, notes, played)
        if memory := memory_of(player):
            notes.append(
                f"It keeps something between moves ({memory.place}), so there are no repairs or "
                "mirror images."
            )
        elif not can_be_asked(player):
            notes.append("It follows whole games, so there are no repairs or mirror images.")
        elif not repairs:
            subject = subject._replace(player=player)
        else:
            stand_in = quick_stand_in(played.rating) if judge is None else None
            subject = subject._replace(player=player, stand_in=stand_in or searcher)
        diagnosis = Examination(subject, found, searcher, pool, seed, progress).diagnosis()
        if subject.player:
            verify(player)
        return diagnosis
