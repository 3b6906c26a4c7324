"""`diagnose`: play or read an agent's games, judge its moves, and name what stands out."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from baselines.arena.analysis.diagnosis import losses, sentences, slips
from baselines.arena.analysis.diagnosis.games import RecordedSide, SeatedGame, without_repeats
from baselines.arena.analysis.diagnosis.mirrors import MIRROR_IMAGES, compare_mirrors
from baselines.arena.analysis.diagnosis.moves import (
    COSTLY,
    Decisions,
    Valuations,
    decisions_in,
    value_decisions,
)
from baselines.arena.analysis.diagnosis.result import Diagnosis
from baselines.arena.analysis.diagnosis.styles import STYLES, Survey, survey
from baselines.arena.analysis.review import Mistake
from baselines.arena.match import check_games
from baselines.arena.result import MatchResult
from baselines.progress import announce_compiling, progress_bar
from baselines.search.agent import SearchAgent, make_searcher
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player, registered_agents
from uttt_env.errors import InputError, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord
from uttt_env.threads import Workers

DEFAULT_JUDGE = "zero:300"
DEFAULT_GAMES, MAX_GAMES = 100, 20_000
FORFEITS = "forfeits"
_FEW_GAMES = 40


class _Subject(NamedTuple):
    """Whose moves are judged, and in which games."""

    name: str
    games: list[SeatedGame]
    notes: list[str]
    player: BatchAgent | None = None  # if it can be asked about other positions
    survey: Survey | None = None


def _is_file(subject: object) -> bool:
    """Text is a spec if it starts with an agent's name, and is not plainly a path."""
    if not isinstance(subject, str):
        return isinstance(subject, os.PathLike)
    name = re.split("[:,]", subject.strip())[0].strip().lower()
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


def diagnose(
    agent: AgentLike | MatchResult | os.PathLike[str] | Iterable[GameRecord],
    *,
    game: str | None = None,
    side: int | str | None = None,
    games: int = DEFAULT_GAMES,
    judge: AgentLike = DEFAULT_JUDGE,
    opponents: Sequence[AgentLike] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Diagnosis:
    """Say where an agent goes wrong, with the evidence.

    agent: a spec, an Agent, a batch policy or a model, which is rated and plays some matches; or
        games that were played already, as a match's result, a log or other file, or records
    game: for an agent, by default `uttt`; for games, only where their file does not say
    side: whose moves to judge in such games: 0 for a match's first agent (the default) and 1 for
        its second, or a player's name, or a colour
    games: how many games to judge; from more, a seeded sample
    judge: the searching agent that values moves until the solver can
    opponents: more players to rate and play against, such as the one that it was trained on
    """
    games, seed = check_games(check_integer("games", games, 2, MAX_GAMES)), check_seed(seed)
    game = None if game is None else find_game(game).name
    if not isinstance(opponents, list | tuple):
        raise InputError(f"opponents must be a list of agents, not {shown(opponents)}.")
    announce_compiling(progress)

    if (source := _recorded_games(agent)) is not None:
        if opponents:
            raise InputError("Only an agent can play opponents: these games are over.")
        recorded = RecordedSide(source, game, 0 if side is None else side, games, seed)
        notes = ["Mirror images and other styles of play need the agent itself, not its games."]
        if recorded.available > games:
            notes.append(f"These games are a sample of its {recorded.available:,}.")
        searcher = make_searcher(judge, recorded.games[0].record.game)
        with closing_all([searcher]), Workers(workers) as pool:
            subject = _Subject(recorded.name, recorded.games, notes)
            return _examine(subject, searcher, pool, seed, progress)

    if side is not None:
        raise InputError("side is for a match or a file of games. An agent plays both seats.")
    game = game or "uttt"
    player, searcher = make_player(agent, game), make_searcher(judge, game)
    given = [make_player(opponent, game) for opponent in opponents]
    with closing_all([player, searcher, *given]), Workers(workers) as pool:
        played = survey(player, given, pool, game=game, games=games, seed=seed, progress=progress)
        subject = _Subject(str(player), played.games, [], player, played)
        if player.max_games is not None or player.needs_empty_board:
            note = "It follows whole games, so it was not asked about mirror images."
            subject = subject._replace(player=None, notes=[note])
        return _examine(subject, searcher, pool, seed, progress)


def _examine(
    subject: _Subject, judge: SearchAgent, pool: Workers, seed: int, progress: bool
) -> Diagnosis:
    games, played = without_repeats(subject.games), subject.survey
    game, notes = games[0].record.game, list(subject.notes)
    if repeats := len(subject.games) - len(games):
        notes.append(f"Games that repeat another move for move are left out: {repeats:,} did.")
    findings = _forfeits(subject)
    by_group, rates, mirrors, mistakes = {}, {}, None, []

    if decisions := decisions_in(games):
        with progress_bar(f"Judging the moves of {subject.name}", 1, progress) as update:
            valuations = value_decisions(decisions, judge, pool, seed, update)
            if subject.player:
                mirrors = compare_mirrors(subject.player, decisions, judge, pool, seed)
        groups = losses.groups_of(decisions, valuations)
        by_group = {n: losses.loss_of(decisions.pairs, valuations, g) for n, g in groups.items()}
        weak = losses.weak_spots(decisions.pairs, valuations, groups)
        for name in weak.names:
            findings[name] = sentences.weak_spot(name, by_group[name], weak.share_elsewhere, game)
        rates, mistakes = slips.count_slips(decisions, valuations), _mistakes(decisions, valuations)
        if habits := slips.habits(rates):
            findings |= dict.fromkeys(habits, sentences.habits({n: rates[n] for n in habits}))
    elif not findings:
        raise InputError(f"{subject.name} has no move of its own choice in these games.")

    if mirrors and mirrors.is_fault:
        findings[MIRROR_IMAGES] = sentences.lopsided(mirrors)
    if played and (surprises := [score for score in played.scores if score.is_surprising]):
        findings[STYLES] = sentences.surprises(surprises)

    rating = played.rating if played else None
    overview = [sentences.strength(rating, by_group.get(losses.ALL_MOVES))]
    overview.append(sentences.costliest_phase(by_group))
    summary = [" ".join(filter(None, overview)), *dict.fromkeys(findings.values())]
    if by_group and not by_group.keys() & findings:
        summary.append(sentences.no_weak_spot(by_group[losses.ALL_MOVES], bool(findings)))
    if by_group and len(games) < _FEW_GAMES:
        summary.append(f"So few games ({len(games)}) can hide a fault.")
    return Diagnosis(
        agent=subject.name,
        game=game,
        judge=str(judge),
        seed=seed,
        games=len(games),
        summary=summary,
        faults=list(findings),
        losses=by_group,
        slips=rates,
        mirrors=mirrors,
        rating=rating,
        styles=played.scores if played else [],
        mistakes=mistakes,
        notes=notes,
    )


def _forfeits(subject: _Subject) -> dict[str, str]:
    reasons = [game.record.reason for game in subject.games if game.is_forfeited]
    count, games = len(reasons), len(subject.games)
    if subject.survey:
        count, games = subject.survey.forfeits, subject.survey.played
    example = reasons[0] if reasons else ""
    return {FORFEITS: sentences.forfeits(count, games, example)} if count else {}


def _mistakes(decisions: Decisions, valuations: Valuations) -> list[Mistake]:
    """From the largest down. Of equal ones the later comes first: it is the easier to follow."""
    found: dict[Position, Mistake] = {}
    for row in np.lexsort([-decisions.plies, -valuations.losses]).tolist():
        if (loss := float(valuations.losses[row])) < COSTLY:
            break
        at, moves = decisions.positions[row], (decisions.played[row], valuations.better[row])
        found.setdefault(at, Mistake(int(decisions.plies[row]), at, *map(int, moves), loss))
    return list(found.values())
