// ---- What the network sees of Ultimate Tic-Tac-Toe.
//
// A *threat* is an open cell that would win its board. A *key* is a board that a side can still
// win, and that would win it the game.

// What one side can still achieve.
struct Prospects {
  int threats[9];
  int threatened;  // the boards that have a threat
  int winnable;    // the boards that it can still win
  int keys;
};

struct Features {
  InputBits inputs;
  Prospects sides[2];  // the mover's, then the opponent's
  int open_cells;
};

// Sets a board's cells in one of the planes of 81 inputs, which go by rows of the whole grid.
ZERO_INLINE void set_cells(InputBits& inputs, int plane, int board, Bits cells) {
  Bits rows = (cells & 07) | (cells & 070) << 6 | (cells & 0700) << 12;
  inputs.set(81 * plane + board / 3 * 27 + board % 3 * 3, rows);
}

ZERO_INLINE Features find_features(const State& state) {
  Features found = {};
  Prospects &mine = found.sides[0], &theirs = found.sides[1];
  int my_boards = state.won[state.mover], their_boards = state.won[1 - state.mover];
#pragma GCC unroll 9
  for (int board = 0; board < 9; board++) {
    int open = state.open[board];
    if (!open) continue;
    found.open_cells += count_bits(open);
    set_cells(found.inputs, 2, board, state.playable >> board & 1 ? open : 0);
    for (int side = 0; side < 2; side++) {
      Prospects& prospects = found.sides[side];
      int marks = state.marks[state.mover ^ side][board];
      int threats = prospects.threats[board] = completing[marks] & open;
      prospects.threatened |= (threats != 0) << board;
      prospects.winnable |= has_line[marks | open] << board;
      set_cells(found.inputs, side, board, marks);
      set_cells(found.inputs, 3 + side, board, threats);
    }
  }
  mine.keys = completing[my_boards] & mine.winnable;
  theirs.keys = completing[their_boards] & theirs.winnable;
  int board_planes[] = {
      my_boards, their_boards,
      ALL_NINE & ~(state.open_boards | my_boards | their_boards),
      mine.keys, theirs.keys,
      mine.threatened, theirs.threatened,
      state.open_boards & ~mine.winnable, state.open_boards & ~theirs.winnable,
      state.playable,
      mine.keys & mine.threatened, theirs.keys & theirs.threatened,
  };
  bool facts[] = {
      count_bits(state.playable) > 1,
      (mine.threatened & state.playable) != 0,
      (mine.threatened & state.playable & mine.keys) != 0,
      (theirs.threatened & theirs.keys) != 0,
      !has_line[my_boards | mine.winnable],
      !has_line[their_boards | theirs.winnable],
      found.open_cells % 2 == 1,
  };
  const int BOARDS_START = 5 * 81, FACTS_START = BOARDS_START + 12 * 9;
  const int LEADS_START = FACTS_START + 7;
  for (int i = 0; i < 12; i++) found.inputs.set(BOARDS_START + 9 * i, board_planes[i]);
  for (int i = 0; i < 7; i++) found.inputs.set(FACTS_START + i, facts[i]);
  found.inputs.set(LEADS_START + (lead(state) < -3 ? 0 : at_most(lead(state) + 3, 6)), 1);
  return found;
}

// The stage of the game, followed by a bit for each of eight questions about the move.
ZERO_INLINE int move_kind(const State& state, const Features& found, int move, const State& after) {
  const Prospects &mine = found.sides[0], &theirs = found.sides[1];
  int board = board_of[move], cell = cell_of[move], marks = after.marks[state.mover][board];
  int given = 0;  // the boards that the opponent can win with the reply
  for (int boards = after.playable & theirs.threatened; boards; boards &= boards - 1) {
    int other = lowest_bit(boards);
    given |= ((theirs.threats[other] & after.open[other]) != 0) << other;
  }
  int answers[] = {
      has_line[marks],                               // Does it win the board,
      theirs.threats[board] >> cell & 1,             // block a threat,
      (completing[marks] & after.open[board]) != 0,  // or leave one?
      mine.keys >> board & 1,                        // Is it in a key of mine,
      theirs.keys >> board & 1,                      // or of theirs?
      after.open[cell] == 0,                         // Does it give a free move,
      given != 0,                                    // a board,
      (given & theirs.keys) != 0,                    // or the game?
  };
  int kind = at_most(found.open_cells / 18, 3);
  for (int i = 0; i < 8; i++) kind = 2 * kind + answers[i];
  return kind;
}

// A quick guess at whether every move might lose at once.
ZERO_INLINE bool is_cornered(const State& state) {
  int moves = 0;
  for (int boards = state.playable; boards; boards &= boards - 1)
    moves += count_bits(state.open[lowest_bit(boards)]);
  return moves <= 4;
}
