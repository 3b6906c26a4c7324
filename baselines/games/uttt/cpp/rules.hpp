// ---- The rules of Ultimate Tic-Tac-Toe.
//
// Small boards, and the cells of each, are numbered 0 to 8 by rows. A set of either is 9 bits.

const int ALL_NINE = 511;

struct State {
  unsigned short marks[2][9];  // for each player and board
  unsigned short open[9];      // the empty cells of each board that nobody has won
  unsigned short won[2];
  unsigned short open_boards;  // those with an open cell
  unsigned short playable;     // the boards that the mover may play in; none once the game is over
  unsigned short mover;        // 0 for X, 1 for O
};

inline State start_state() {
  State state = {};
  for (int board = 0; board < 9; board++) state.open[board] = ALL_NINE;
  state.open_boards = state.playable = ALL_NINE;
  return state;
}

ZERO_INLINE State play(State state, int move) {
  int board = board_of[move], cell = cell_of[move], me = state.mover;
  int marks = state.marks[me][board] |= 1 << cell;
  state.won[me] |= has_line[marks] << board;
  state.open[board] &= has_line[marks] ? 0 : ~(1 << cell);
  state.open_boards &= ~((state.open[board] == 0) << board);
  int forced = state.open_boards & 1 << cell;
  state.playable = has_line[state.won[me]] ? 0 : forced ? forced : state.open_boards;
  state.mover = 1 - me;
  return state;
}

ZERO_INLINE bool is_over(const State& state) { return state.playable == 0; }

ZERO_INLINE Moves legal_moves(const State& state) {
  Moves moves;
  moves.count = 0;
  for (int boards = state.playable; boards; boards &= boards - 1) {
    int board = lowest_bit(boards);
    for (int cells = state.open[board]; cells; cells &= cells - 1)
      moves.add(move_at[board][lowest_bit(cells)]);
  }
  return moves;
}

// The mover's boards, less the opponent's.
ZERO_INLINE int lead(const State& state) {
  return count_bits(state.won[state.mover]) - count_bits(state.won[1 - state.mover]);
}

// 1, 0 or -1 for the player to move, in a finished game.
ZERO_INLINE int result(const State& state) {
  if (has_line[state.won[1 - state.mover]]) return -1;
  return MAJORITY_WINS ? (lead(state) > 0) - (lead(state) < 0) : 0;
}

// For drawing: the player with a mark on a cell, or -1.
inline int owner(const State& state, int move) {
  for (int player = 0; player < 2; player++)
    if (state.marks[player][board_of[move]] >> cell_of[move] & 1) return player;
  return -1;
}

// For drawing: a small board's winner, 2 if it is drawn, or -1 while it is open.
inline int block_owner(const State& state, int board) {
  for (int player = 0; player < 2; player++)
    if (state.won[player] >> board & 1) return player;
  return state.open[board] ? -1 : 2;
}
