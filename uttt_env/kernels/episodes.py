"""Many episodes at once, for the vector and single-agent environments.

Everything random in an episode derives from its seed, and that from its row's key and count.
"""

from uttt_env.kernels import game
from uttt_env.kernels.bits import i64, u64
from uttt_env.kernels.game import action_of, is_legal, is_over, load, move_of, mover, play, store
from uttt_env.kernels.jit import GAME, Array, Index, State, game_kernel, inline, kernel
from uttt_env.kernels.random import below, derive
from uttt_env.kernels.readouts import write_planes
from uttt_env.kernels.states import DRAWN, FINISHED, status_of

# The columns of `facts`, a (count, COLUMNS) uint8 array.
# PLIES counts the moves since the episode's start, and EARLIER_PLIES those that led to that start.
# RANDOM_PLIES are the first of PLIES. STEPS counts the learner's steps.
# DONE says that the episode's end has been reported, whether it terminated or was truncated.
COLUMNS = 9
STATUS, PLIES, EARLIER_PLIES, RANDOM_PLIES, STEPS, SEAT, SYMMETRY, FORFEIT, DONE = range(COLUMNS)
# The columns of `seeds`, a (count, 3) uint64 array.
KEY, EPISODES, SEED = range(3)
RANDOM_SEAT = 2
ONGOING, WIN, DRAW, LOSS, FORFEITED = range(5)  # outcomes, for the player in SEAT
# Sub-streams of an episode's seed. Those below 1000 are the plies'.
_SEAT_STREAM, _SYMMETRY_STREAM, OPPONENT_STREAM, _START_STREAM = range(1000, 1004)
_OPENING_STREAMS = 2000


@inline
def _copy_row(source: Array, source_row: Index, target: Array, row: Index, length: Index) -> None:
    for column in range(u64(length)):
        target[u64(row), column] = source[u64(source_row), column]


@game_kernel
def restart(
    rows: Array,
    start_states: Array,
    start_origins: Array,
    start_moves: Array,
    start_plies: Array,
    opening_plies: int,
    seat: int,
    symmetries: int,
    states: Array,
    origins: Array,
    facts: Array,
    seeds: Array,
    moves: Array,
    last_origins: Array,
    last_facts: Array,
    last_moves: Array,
) -> None:
    """Begin new episodes in some rows, each from one of the start positions.

    The old episode is kept in the `last` arrays, if the learner took a step in it.
    An opening stops short of a move that would end the game.
    """
    for row in rows:
        if facts[row, STEPS]:
            store(load(GAME, origins, row), last_origins, row)
            _copy_row(facts, row, last_facts, row, COLUMNS)
            _copy_row(moves, row, last_moves, row, moves.shape[1])
        seeds[row, SEED] = seed = derive(seeds[row, KEY], seeds[row, EPISODES])
        seeds[row, EPISODES] += u64(1)
        start = below(derive(seed, _START_STREAM), len(start_plies))
        store(load(GAME, start_origins, start), origins, row)
        facts[row, EARLIER_PLIES] = earlier = start_plies[start]
        _copy_row(start_moves, start, moves, row, earlier)
        state, plies = load(GAME, start_states, start), 0
        while plies < opening_plies:
            move = game.random_legal_move(state, derive(seed, _OPENING_STREAMS + plies))
            after = play(state, move)
            if is_over(after):
                break
            moves[row, earlier + plies] = action_of(state, move)
            state, plies = after, plies + 1
        store(state, states, row)
        facts[row, STATUS] = mover(state)
        facts[row, PLIES] = facts[row, RANDOM_PLIES] = plies
        facts[row, SEAT] = (
            below(derive(seed, _SEAT_STREAM), 2) if seat == RANDOM_SEAT else u64(seat)
        )
        facts[row, SYMMETRY] = below(derive(seed, _SYMMETRY_STREAM), symmetries)
        facts[row, STEPS] = facts[row, FORFEIT] = facts[row, DONE] = 0


@inline
def _move(
    like: State, row: Index, action: Index, states: Array, facts: Array, moves: Array
) -> bool:
    """Play an action, or forfeit. Return whether it was a forfeit."""
    state = load(like, states, row)
    if not is_legal(state, action):
        facts[row, STATUS], facts[row, FORFEIT] = FINISHED + 1 - i64(mover(state)), 1
        return True
    state = play(state, move_of(state, action))
    store(state, states, row)
    moves[row, facts[row, EARLIER_PLIES] + facts[row, PLIES]] = action
    facts[row, PLIES] += 1
    facts[row, STATUS] = status_of(state)
    return False


@game_kernel
def play_learner(
    actions: Array, sources: Array, must_be_legal: bool, states: Array, facts: Array, moves: Array
) -> tuple[Index, Index]:
    """Play an action in each game under way, whose mover then has the SEAT.

    `sources[symmetry]` turns an action as the learner sees it into the real one. Returns the first
    row whose action is refused, in which case nothing moves, or -1; and the number of forfeits.
    """
    for row in range(u64(len(states))):
        if facts[row, STATUS] < FINISHED and not facts[row, DONE]:
            if u64(actions[row]) >= u64(game.action_count(GAME)):
                return i64(row), 0
            action = sources[facts[row, SYMMETRY], u64(actions[row])]
            if must_be_legal and not is_legal(load(GAME, states, row), action):
                return i64(row), 0
    forfeits = 0
    for row in range(u64(len(states))):
        if facts[row, DONE]:
            continue
        facts[row, STEPS] += 1
        if facts[row, STATUS] < FINISHED:
            facts[row, SEAT] = facts[row, STATUS]
            action = sources[facts[row, SYMMETRY], u64(actions[row])]
            forfeits += _move(GAME, row, action, states, facts, moves)
    return -1, forfeits


@kernel
def gather_turns(facts: Array, seeds: Array, rows: Array, turn_seeds: Array, plies: Array) -> Index:
    """List the games in which the opponent is to move, with each turn's seed and the number of
    moves before it. Return how many there are."""
    count = u64(0)
    for row in range(u64(len(facts))):
        if facts[row, STATUS] + facts[row, SEAT] == 1:
            rows[count], turn_seeds[count] = row, derive(seeds[row, SEED], facts[row, PLIES])
            plies[count] = facts[row, EARLIER_PLIES] + facts[row, PLIES]
            count += u64(1)
    return count


@game_kernel
def play_opponent(rows: Array, actions: Array, states: Array, facts: Array, moves: Array) -> Index:
    """Play an action in each of some rows. Return the place of one that forfeits, or -1."""
    forfeit = -1
    for i in range(len(rows)):
        if _move(GAME, u64(rows[i]), actions[i], states, facts, moves):
            forfeit = i
    return forfeit


@kernel
def settle(facts: Array, rewards: Array, terminated: Array, outcomes: Array) -> None:
    """Report the games that have ended since the last call, into arrays that come as zeros."""
    for row in range(u64(len(facts))):
        status = facts[row, STATUS]
        if status >= FINISHED and not facts[row, DONE]:
            facts[row, DONE] = terminated[row] = True
            if status == DRAWN:
                outcomes[row] = DRAW
            elif status - FINISHED == facts[row, SEAT]:
                outcomes[row], rewards[row] = WIN, 1
            else:
                outcomes[row], rewards[row] = FORFEITED if facts[row, FORFEIT] else LOSS, -1


@game_kernel
def observe(
    states: Array,
    facts: Array,
    for_seat: bool,
    sources: Array,
    scratch: Array,
    planes: Array,
    masks: Array,
    seats: Array,
) -> None:
    """Show each game to the player in SEAT, or to the mover, through its symmetry.

    `planes` is (count, cells, depth), and `seats` gets the player to whom each game is shown.
    A finished game's mask is all ones, since an empty one gives NaN in a masked softmax.
    """
    cells, depth = planes.shape[1:]
    for row in range(u64(len(states))):
        state, symmetry = load(GAME, states, row), facts[row, SYMMETRY]
        seats[row] = seat = u64(facts[row, SEAT]) if for_seat else mover(state)
        if seat != mover(state):
            state = game.swap_sides(state)
        write_planes(state, planes, i64(row))
        game.write_mask(state, masks, i64(row))
        if symmetry:
            write_planes(state, scratch, 0)
            for cell in range(cells):
                source = u64(sources[symmetry, cell] * depth)
                for plane in range(u64(depth)):
                    planes[row, cell, plane] = scratch[source + plane]
            game.write_mask(state, scratch, 0)
            for action in range(masks.shape[1]):
                masks[row, action] = scratch[u64(sources[symmetry, action])]
        if facts[row, STATUS] >= FINISHED:
            for action in range(masks.shape[1]):
                masks[row, action] = 1
