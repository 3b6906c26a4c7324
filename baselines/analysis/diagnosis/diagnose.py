"""`diagnose`: play or read an agent's games, judge its moves, and try its repairs."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from baselines.analysis.diagnosis import losses, moves, styles
from baselines.analysis.diagnosis.findings import FORFEITS, advised_group, worst_habit
from baselines.analysis.diagnosis.games import Games, Played, count_games, is_games, recorded_games
from baselines.analysis.diagnosis.groups import ALL_MOVES, Group, find_groups
from baselines.analysis.diagnosis.mirrors import MIRROR_IMAGES, compare_mirrors
from baselines.analysis.diagnosis.mistakes import choose_examples, largest_mistakes
from baselines.analysis.diagnosis.repairs import quick_stand_in, try_repairs
from baselines.analysis.diagnosis.result import Diagnosis
from baselines.analysis.diagnosis.slips import SLIPS, count_slips
from baselines.analysis.players import can_be_asked
from baselines.contests.contest import Contest, load_agents
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.match import check_games, play_match
from baselines.games import profile_of
from baselines.games.profile import PositionTest
from baselines.progress import announce_compiling, progress_bar
from baselines.search.agent import SearchAgent, make_searcher
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import memory_of, verify
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_flag, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.threads import Workers

DEFAULT_GAMES, MAX_GAMES = 100, 20_000
_OTHER_NAMES = {ALL_MOVES, FORFEITS, MIRROR_IMAGES, styles.STYLES, *SLIPS}  # than a group's
_TRIAL_GAMES = 6


def diagnose(
    agent: AgentLike | Games,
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
    move_time: float | str | None = None,
    memory: int | str | None = None,
) -> Diagnosis:
    """Find out where an agent goes wrong, and what to improve first.

    agent: any player of a match, which is rated and plays some matches; or games that were played
        already: a match's result, records, a log or other file, a contest's folder, or several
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
    move_time, memory: limits for the agent, as in `evaluate`
    """
    games, seed = check_games(check_integer("games", games, 2, MAX_GAMES)), check_seed(seed)
    game = None if game is None else find_game(game).name
    if not isinstance(opponents, list | tuple):
        raise InputError(f"opponents must be a list of agents, not {shown(opponents)}.")
    repairs, limits = check_flag("repairs", repairs), Limits.read(move_time, memory)
    announce_compiling(progress)

    recorded = None
    if is_games(agent):
        if opponents or limits != Limits():
            raise InputError("Only an agent can have opponents or limits: these games are over.")
        recorded = recorded_games(agent, game, 0 if side is None else side, games, seed)
        game = recorded.games[0].record.game
    elif side is not None:
        raise InputError("side is for a match or a file of games. An agent plays both seats.")
    game = game or "uttt"
    searcher = make_searcher(profile_of(game).diagnosis_judge if judge is None else judge, game)
    all_groups = find_groups(find_game(game), groups, _OTHER_NAMES)

    with contextlib.ExitStack() as stack:
        stack.callback(searcher.close)
        pool = stack.enter_context(Workers(workers))
        examine = functools.partial(_examine, all_groups, searcher, pool, seed, progress)
        if recorded:
            return examine(recorded)

        entry = read_entry(agent)  # type: ignore[arg-type]
        if entry.problem:
            raise InputError(entry.problem)
        contest = Contest.of([entry], game, limits, output=None)
        player = contest.agent_for(entry, pool.count)
        given = [player if each is agent else make_player(each, game) for each in opponents]
        stack.enter_context(closing_all([player, *given]))
        if problems := load_agents({0: player}, pool.count):
            return Diagnosis(
                entry.label, game, str(searcher), seed, 0, [FORFEITS], load_error=problems[0]
            )
        name = entry.name or str(player)
        if contest.isolates:  # One that always hangs would take hours over a rating.
            sides = player, make_player("random", game)
            trial = play_match(
                sides, pool, game=game, games=_TRIAL_GAMES, seed=seed, names=(name, "random")
            )
            if trial.forfeits_by_side[0] == _TRIAL_GAMES:
                played = recorded_games(trial, game, 0, games, seed)
                notes = ["It forfeited all its first games, against random, so it played no more."]
                return examine(played._replace(notes=notes))

        survey = styles.survey(player, name, given, pool, game, games, seed, progress)
        played = survey.played
        if not can_be_asked(player):
            kept = memory_of(player)
            habit = (
                f"keeps something between moves ({kept.place})" if kept else "follows whole games"
            )
            played.notes.append(
                f"It {habit}, so it cannot be tried with help, or on mirror images."
            )
            return examine(played, survey)
        stand_in = (quick_stand_in(survey.rating) if judge is None else None) or searcher
        diagnosis = examine(played, survey, player, stand_in if repairs else None)
        verify(player)
        return diagnosis


def _examine(
    groups: dict[str, Group],
    judge: SearchAgent,
    pool: Workers,
    seed: int,
    progress: bool,
    played: Played,
    survey: styles.Survey | None = None,
    player: BatchAgent | None = None,
    stand_in: BatchAgent | None = None,
) -> Diagnosis:
    """player: the agent, if it can be asked about other positions
    stand_in: who moves for it in a repair, if any are to be tried
    """
    games, notes = played.without_repeats()
    found = Diagnosis(
        agent=played.name,
        game=games[0].record.game,
        judge=str(judge),
        seed=seed,
        games=count_games(games),
        faults=[FORFEITS] if played.forfeits else [],
        rating=survey.rating if survey else None,
        styles=survey.scores if survey else [],
        notes=notes,
        forfeits=played.forfeits,
    )
    if not (decisions := moves.decisions_in(games)):
        if not played.forfeits:
            raise InputError(f"{played.name} has no move of its own choice in these games.")
        return found

    with progress_bar(f"Judging the moves of {played.name}", 1, progress) as update:
        valuations = moves.value_decisions(decisions, judge, pool, seed, update)
        mirrors = compare_mirrors(player, decisions, judge, pool, seed) if player else None
    members = {ALL_MOVES: np.ones(len(decisions.played), bool)}
    for name, group in groups.items():
        if (is_inside := group.test(decisions.positions, valuations.better)).any():
            members[name] = is_inside
    met = {name: group for name, group in groups.items() if name in members}
    if unmet := [name for name in groups if name not in met]:
        notes.append(f"No judged move fell in these groups: {', '.join(unmet)}.")
    by_group = {n: losses.loss_of(decisions.pairs, valuations, members[n]) for n in members}
    weak_spots = losses.weak_spots(decisions.pairs, valuations, members)
    slips, habits = count_slips(decisions, valuations, pool)

    faults = [*found.faults, *weak_spots, *habits]
    if mirrors and mirrors.is_fault:
        faults.append(MIRROR_IMAGES)
    if any(score.is_surprising for score in found.styles):
        faults.append(styles.STYLES)
    repairs = {}
    if player and survey and stand_in:
        repairs = try_repairs(
            player,
            survey.rating,
            stand_in,
            met,
            weak_spots,
            pool,
            len(played.games),
            seed,
            progress,
        )
    is_judge_weak = moves.outplays_the_judge(valuations)
    advised = advised_group(repairs, by_group, faults, is_judge_weak)
    advised = advised or (None if repairs else worst_habit(slips, faults)) or ALL_MOVES
    mistakes, members = largest_mistakes(decisions, valuations), members | habits
    if not members[advised][list(mistakes)].any():
        advised = ALL_MOVES
    return dataclasses.replace(
        found,
        faults=faults,
        losses=by_group,
        slips=slips,
        mirrors=mirrors,
        mistakes=list(mistakes.values()),
        examples=choose_examples(mistakes, decisions, games, advised, members[advised]),
        repairs=repairs,
        groups={name: group.meaning for name, group in met.items()},
        is_judge_weak=is_judge_weak,
    )
