"""`diagnose`: play or read an agent's games, judge its moves, and name what stands out."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from baselines.analysis.diagnosis import losses, sentences, slips
from baselines.analysis.diagnosis.games import (
    RecordedSide,
    SeatedGame,
    count_games,
    without_repeats,
)
from baselines.analysis.diagnosis.mirrors import MIRROR_IMAGES, Mirrors, compare_mirrors
from baselines.analysis.diagnosis.mistakes import Example, choose_examples, largest_mistakes
from baselines.analysis.diagnosis.moves import (
    decisions_in,
    outplays_the_judge,
    value_decisions,
)
from baselines.analysis.diagnosis.result import Diagnosis
from baselines.analysis.diagnosis.styles import STYLES, Survey, survey
from baselines.analysis.mistake import Mistake
from baselines.arena.match import check_games
from baselines.arena.result import MatchResult
from baselines.games import profile_of
from baselines.progress import Update, announce_compiling, progress_bar
from baselines.ratings.rating_result import Rating
from baselines.search.agent import SearchAgent, make_searcher
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player, registered_agents
from uttt_env.errors import InputError, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord
from uttt_env.threads import Workers

DEFAULT_GAMES, MAX_GAMES = 100, 20_000
FORFEITS = "forfeits"
_FEW_GAMES = 40
_MODEL_SUFFIXES = ".zip", ".onnx", ".pt", ".pt2", ".safetensors"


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
    if name.endswith(_MODEL_SUFFIXES):
        raise InputError(
            f"{shown(subject)} looks like a model. Give it as a spec, which starts with sb3:, "
            "torch:, onnx: or zero:weights=."
        )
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
) -> Diagnosis:
    """Say where an agent goes wrong, with the evidence.

    agent: a spec, an Agent, a batch policy or a model, which is rated and plays some matches; or
        games that were played already, as a match's result, a log or other file, or records
    game: for an agent, by default `uttt`; for games, only where their file does not say
    side: whose moves to judge in such games: 0 for a match's first agent (the default) and 1 for
        its second, or a player's name, or a colour
    games: how many games to judge; from more, a seeded sample
    judge: the searching agent that values moves until the solver can; by default the game's own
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
        if recorded.available > count_games(recorded.games):
            notes.append(f"These games are a sample of its {recorded.available:,}.")
        searcher = _find_judge(judge, recorded.games[0].record.game)
        with closing_all([searcher]), Workers(workers) as pool:
            subject = _Subject(recorded.name, recorded.games, notes)
            return _examine(subject, searcher, pool, seed, progress)

    if side is not None:
        raise InputError("side is for a match or a file of games. An agent plays both seats.")
    game = game or "uttt"
    player, searcher = make_player(agent, game), _find_judge(judge, game)
    given = [make_player(opponent, game) for opponent in opponents]
    with closing_all([player, searcher, *given]), Workers(workers) as pool:
        played = survey(player, given, pool, game=game, games=games, seed=seed, progress=progress)
        notes = [f"The judged games are against {sentences.listed(played.judged_opponents)}."]
        can_be_asked = player.max_games is None and not player.needs_empty_board
        if not can_be_asked:
            notes.append("It follows whole games, so it was not asked about mirror images.")
        subject = _Subject(
            str(player), played.games, notes, player if can_be_asked else None, played
        )
        return _examine(subject, searcher, pool, seed, progress)


class _Evidence(NamedTuple):
    """What the judge makes of a player's moves."""

    losses: dict[str, losses.Loss]
    slips: dict[str, slips.Rate]
    mirrors: Mirrors | None
    mistakes: list[Mistake]
    examples: list[Example]
    findings: dict[str, str]  # a sentence for each fault
    outplays_the_judge: bool


def _weigh(
    player: BatchAgent | None,
    games: list[SeatedGame],
    judge: SearchAgent,
    pool: Workers,
    seed: int,
    update: Update,
) -> _Evidence:
    if not (decisions := decisions_in(games)):
        return _Evidence({}, {}, None, [], [], {}, False)
    valuations = value_decisions(decisions, judge, pool, seed, update)
    mirrors = None if player is None else compare_mirrors(player, decisions, judge, pool, seed)
    groups = losses.groups_of(decisions, valuations)
    by_group = {name: losses.loss_of(decisions.pairs, valuations, groups[name]) for name in groups}
    weak = losses.weak_spots(decisions.pairs, valuations, groups)
    rates, habits = slips.count_slips(decisions, valuations)
    mistakes = largest_mistakes(decisions, valuations)

    findings = {
        name: sentences.weak_spot(
            name, by_group[name], weak.share_elsewhere, decisions.positions.game
        )
        for name in weak.names
    }
    if habits:
        findings |= dict.fromkeys(habits, sentences.habits({name: rates[name] for name in habits}))
    if mirrors and mirrors.is_fault:
        findings[MIRROR_IMAGES] = sentences.lopsided(mirrors)
    return _Evidence(
        losses=by_group,
        slips=rates,
        mirrors=mirrors,
        mistakes=list(mistakes.values()),
        examples=choose_examples(mistakes, decisions, games, {n: groups[n] for n in weak.names}),
        findings=findings,
        outplays_the_judge=outplays_the_judge(valuations),
    )


def _examine(
    subject: _Subject, judge: SearchAgent, pool: Workers, seed: int, progress: bool
) -> Diagnosis:
    games, played, notes = without_repeats(subject.games), subject.survey, list(subject.notes)
    count = count_games(games)
    if repeats := count_games(subject.games) - count:
        notes.append(f"Games that repeat another move for move are left out: {repeats:,} did.")
    with progress_bar(f"Judging the moves of {subject.name}", 1, progress) as update:
        evidence = _weigh(subject.player, games, judge, pool, seed, update)
    findings = _forfeits(subject) | evidence.findings
    if not evidence.losses and not findings:
        raise InputError(f"{subject.name} has no move of its own choice in these games.")
    if played and (surprises := [score for score in played.scores if score.is_surprising]):
        findings[STYLES] = sentences.surprises(surprises)

    rating = played.rating if played else None
    return Diagnosis(
        agent=subject.name,
        game=games[0].record.game,
        judge=str(judge),
        seed=seed,
        games=count,
        summary=_summary(rating, evidence, findings, count),
        faults=list(findings),
        losses=evidence.losses,
        slips=evidence.slips,
        mirrors=evidence.mirrors,
        rating=rating,
        styles=played.scores if played else [],
        mistakes=evidence.mistakes,
        examples=evidence.examples,
        notes=notes,
    )


def _summary(
    rating: Rating | None, evidence: _Evidence, findings: dict[str, str], games: int
) -> list[str]:
    summary = list(dict.fromkeys(findings.values()))
    # Forfeits come even before the overview, since they make its figures mean little.
    summary.insert(int(FORFEITS in findings), sentences.overview(rating, evidence.losses))
    if not evidence.losses:
        return summary
    has_weak_spot = bool(evidence.losses.keys() & findings)
    if games < 2 * losses.FEWEST_PAIRS and not has_weak_spot:
        summary.append(f"So few games ({games}) cannot show a weak phase, seat or half.")
    else:
        if not has_weak_spot:
            overall = evidence.losses[losses.ALL_MOVES]
            summary.append(sentences.no_weak_spot(overall, has_other_faults=bool(findings)))
        if games < _FEW_GAMES:
            summary.append(f"So few games ({games}) can hide a fault.")
    if evidence.outplays_the_judge:
        summary.append(sentences.WEAK_JUDGE)
    return summary


def _forfeits(subject: _Subject) -> dict[str, str]:
    reasons = [game.record.reason for game in subject.games if game.is_forfeited]
    count, games = len(reasons), count_games(subject.games)
    if subject.survey:
        count, games = subject.survey.forfeits, subject.survey.played
    example = reasons[0] if reasons else ""
    return {FORFEITS: sentences.forfeits(count, games, example)} if count else {}
