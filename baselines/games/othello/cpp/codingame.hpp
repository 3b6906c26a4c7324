// ---- CodinGame's protocol for Othello, which gives the whole board on each turn.

// Follows the game to a position, and keeps the tree if that is one ply on. It may be further: the
// referee passes for a bot without telling it.
inline void follow(Search& search, const State& wanted) {
  auto is_wanted = [&](const State& state) {
    return state.mine == wanted.mine && state.theirs == wanted.theirs;
  };
  if (is_wanted(search.position)) return;
  Moves moves = legal_moves(search.position);
  for (int i = 0; i < moves.count; i++)
    if (is_wanted(play(search.position, moves.list[i]))) return search.advance(moves.list[i]);
  search.start(wanted);
}

// Reads the board, and the moves on offer. Returns false when the input ends.
inline bool read_turn(Search& search, Moves& offered, int turn) {
  static int me;
  int size, count;
  if (turn == 0 && (scanf("%d %d", &me, &size) != 2 || size != SIDE)) return false;
  State state = {0, 0, me};
  for (int square = 0; square < 64; square++) {
    char symbol;
    if (scanf(" %c", &symbol) != 1) return false;
    if (symbol != '.') (symbol == '0' + me ? state.mine : state.theirs) |= 1ull << square;
  }
  follow(search, state);
  if (scanf("%d", &count) != 1) return false;
  offered.count = 0;
  for (char name[8]; count-- > 0 && scanf("%7s", name) == 1;) {
    unsigned column = name[0] - 'a', row = name[1] - '1';
    int move = column < SIDE && row < SIDE ? SIDE * row + column : PASS;
    if (!offered.has(move)) offered.add(move);
  }
  if (offered.count == 0) offered.add(PASS);
  return true;
}

inline void write_move(int move) {
  if (move == PASS) puts("pass");
  else printf("%c%d\n", 'a' + move % SIDE, move / SIDE + 1);
}
