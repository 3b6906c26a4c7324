// ---- CodinGame's protocol for Ultimate Tic-Tac-Toe, in which a move is `row column`.

// Reads a move, which is -1 if the opponent has not yet moved.
inline bool read_move(int& move) {
  int row, column;
  if (scanf("%d %d", &row, &column) != 2 || row >= SIDE || column >= SIDE) return false;
  move = row < 0 || column < 0 ? -1 : SIDE * row + column;
  return true;
}

// Reads the opponent's move, and those on offer. Returns false when the input ends.
inline bool read_turn(Search& search, Moves& offered, int) {
  int move, count;
  if (!read_move(move) || scanf("%d", &count) != 1) return false;
  if (move >= 0) search.advance(move);
  offered.count = 0;
  while (count-- > 0 && read_move(move))
    if (move >= 0 && !offered.has(move)) offered.add(move);
  return offered.count > 0;
}

inline void write_move(int move) { printf("%d %d\n", move / SIDE, move % SIDE); }
