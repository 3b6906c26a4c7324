// ---- The rules of Othello, on two bitboards. A square's bit is its move: a1 is 0, and h8 is 63.

const int PASS = 64;
const Bits INNER_COLUMNS = 0x7E7E7E7E7E7E7E7E;

struct State {
  Bits mine, theirs;  // the discs of the player to move, and the opponent's
  int mover;          // 0 for Black, 1 for White
};

// The unbroken runs of `discs` that start next to `from`, both ways along one line.
struct Runs {
  Bits up, down;
};

ZERO_INLINE Runs find_runs(Bits from, Bits discs, int step) {
  // A disc in column a or h cannot be flipped sideways. Leaving those out stops shifts wrapping.
  if (step != 8) discs &= INNER_COLUMNS;
  // Runs grow by one disc twice, then by an adjacent pair twice: six is the longest.
  Bits up = discs & from << step, down = discs & from >> step, pairs = discs & discs << step;
  up |= discs & up << step;
  down |= discs & down >> step;
  for (int i = 0; i < 2; i++) {
    up |= pairs & up << 2 * step;
    down |= pairs >> step & down >> 2 * step;
  }
  return {up, down};
}

ZERO_INLINE Bits ends_on_line(Bits mine, Bits theirs, int step) {
  Runs runs = find_runs(mine, theirs, step);
  return runs.up << step | runs.down >> step;
}

// The empty squares that end a run of their discs which starts at one of mine.
ZERO_INLINE Bits placements(Bits mine, Bits theirs) {
  Bits ends = ends_on_line(mine, theirs, 1) | ends_on_line(mine, theirs, 7) |
              ends_on_line(mine, theirs, 8) | ends_on_line(mine, theirs, 9);
  return ends & ~(mine | theirs);
}

ZERO_INLINE Bits flips_on_line(const State& state, Bits disc, int step) {
  Runs runs = find_runs(disc, state.theirs, step);
  return (runs.up << step & state.mine ? runs.up : 0) |
         (runs.down >> step & state.mine ? runs.down : 0);
}

inline State start_state() { return {1ull << 28 | 1ull << 35, 1ull << 27 | 1ull << 36, 0}; }

ZERO_INLINE State play(const State& state, int move) {
  Bits disc = move == PASS ? 0 : 1ull << move;
  Bits flips = flips_on_line(state, disc, 1) | flips_on_line(state, disc, 7) |
               flips_on_line(state, disc, 8) | flips_on_line(state, disc, 9);
  return {state.theirs ^ flips, state.mine | flips | disc, 1 - state.mover};
}

ZERO_INLINE bool is_over(const State& state) {
  return !placements(state.mine, state.theirs) && !placements(state.theirs, state.mine);
}

ZERO_INLINE Moves legal_moves(const State& state) {
  Moves moves;
  moves.count = 0;
  for (Bits squares = placements(state.mine, state.theirs); squares; squares &= squares - 1)
    moves.add(lowest_bit(squares));
  if (moves.count == 0 && !is_over(state)) moves.add(PASS);
  return moves;
}

// 1, 0 or -1 for the player to move, in a finished game.
ZERO_INLINE int result(const State& state) {
  int lead = count_bits(state.mine) - count_bits(state.theirs);
  return (lead > 0) - (lead < 0);
}

// For drawing: the player with a disc on a square, or -1.
inline int owner(const State& state, int square) {
  return state.mine >> square & 1 ? state.mover : state.theirs >> square & 1 ? 1 - state.mover : -1;
}

// For drawing: the board is one block, which nobody wins.
inline int block_owner(const State&, int) { return -1; }
