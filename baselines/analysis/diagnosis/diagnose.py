"""`diagnose`: play or read an agent's games, judge its moves, and try its repairs."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from baselines.analysis.diagnosis import faults, styles
from baselines.analysis.diagnosis.examples import choose_examples
from baselines.analysis.diagnosis.games import Games, Played, count_games, is_games, recorded_games
from baselines.analysis.diagnosis.groups import ALL_MOVES, find_groups
from baselines.analysis.diagnosis.moves import Setup, judge_games
from baselines.analysis.diagnosis.repairs import quick_stand_in, try_repairs
from baselines.analysis.diagnosis.result import Diagnosis, advised
from baselines.analysis.players import can_be_asked
from baselines.contests.contest import Contest, load_agents
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.match import check_games, play_match
from baselines.games import profile_of
from baselines.games.profile import PositionTest
from baselines.progress import announce_compiling, progress_bar
from baselines.search.agent import make_searcher
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import memory_of, verify
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_flag, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.threads import Workers

_MAX_GAMES = 20_000
_FORFEITS, _STYLES, _MIRROR_IMAGES = "forfeits", "styles", "mirror images"  # names of faults
_OTHER_NAMES = {ALL_MOVES, _FORFEITS, _STYLES, _MIRROR_IMAGES, *faults.SLIPS}  # than a group's
_TRIAL_GAMES = 6


def diagnose(
    agent: AgentLike | Games,
    *,
    game: str | None = None,
    side: int | str | None = None,
    games: int = 100,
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
    games, seed = check_games(check_integer("games", games, 2, _MAX_GAMES)), check_seed(seed)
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

    with contextlib.closing(searcher), Workers(workers) as pool, contextlib.ExitStack() as stack:
        setup = Setup(game, games, all_groups, searcher, pool, seed, progress)
        if recorded:
            return _examine(setup, recorded)

        entry = read_entry(agent)  # type: ignore[arg-type]
        contest = Contest([entry], game, limits)
        player = contest.agent_for(entry, pool.count)
        given = [player if each is agent else make_player(each, game) for each in opponents]
        stack.enter_context(closing_all([player, *given]))
        if problems := load_agents({0: player}, pool.count):
            return Diagnosis(
                entry.label, game, str(searcher), seed, 0, [_FORFEITS], load_error=problems[0]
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
                return _examine(setup, played._replace(notes=notes))

        survey = styles.survey(player, name, given, setup)
        played = survey.played
        if not can_be_asked(player):
            kept = memory_of(player)
            habit = (
                f"keeps something between moves ({kept.place})" if kept else "follows whole games"
            )
            played.notes.append(
                f"It {habit}, so it cannot be tried with help, or on mirror images."
            )
            return _examine(setup, played, survey)
        stand_in = (quick_stand_in(survey.rating) if judge is None else None) or searcher
        diagnosis = _examine(setup, played, survey, player, stand_in if repairs else None)
        verify(player)
        return diagnosis


def _examine(
    setup: Setup,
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
        game=setup.game,
        judge=str(setup.judge),
        seed=setup.seed,
        games=count_games(games),
        faults=[_FORFEITS] if played.forfeits else [],
        rating=survey.rating if survey else None,
        styles=survey.scores if survey else [],
        notes=notes,
        forfeits=played.forfeits,
    )
    with progress_bar(f"Judging the moves of {played.name}", 1, setup.progress) as update:
        if (moves := judge_games(games, setup, update)) is None:
            if not played.forfeits:
                raise InputError(f"{played.name} has no move of its own choice in these games.")
            return found
        mirrors = faults.compare_mirrors(player, moves, setup) if player else None

    members = {ALL_MOVES: np.ones(len(moves.played), bool)}
    for name, group in setup.groups.items():
        if (is_inside := group.test(moves.positions, moves.better)).any():
            members[name] = is_inside
    met = {name: group for name, group in setup.groups.items() if name in members}
    if unmet := [name for name in setup.groups if name not in met]:
        found.notes.append(f"No judged move fell in these groups: {', '.join(unmet)}.")
    slips, habits = faults.count_slips(moves, setup)
    found.faults.extend([*faults.weak_spots(moves, members), *habits])
    if mirrors and mirrors.is_fault:
        found.faults.append(_MIRROR_IMAGES)
    if any(score.is_surprising for score in found.styles):
        found.faults.append(_STYLES)
    if player and survey and stand_in:
        found.repairs.update(try_repairs(player, survey.rating, stand_in, met, found.faults, setup))

    rows = moves.costly_rows()
    found = dataclasses.replace(
        found,
        losses={name: faults.loss_of(moves, each) for name, each in members.items()},
        slips=slips,
        mirrors=mirrors,
        mistakes=list(map(moves.mistake, rows.tolist())),
        groups={name: group.meaning for name, group in met.items()},
        is_judge_weak=moves.outplay_the_judge(),
    )
    subject = advised(found) or ALL_MOVES
    examples = choose_examples(moves, subject, rows[(members | habits)[subject][rows]])
    return dataclasses.replace(found, examples=examples or choose_examples(moves, ALL_MOVES, rows))
