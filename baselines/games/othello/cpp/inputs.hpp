// ---- What the network sees of Othello: both sides' discs and moves, and a few counts.

const Bits CORNERS = 0x8100000000000081;

struct Features {
  InputBits inputs;
};

ZERO_INLINE Bits one_hot(int count, int size, int start) {
  return 1ull << (start + at_most(count, size - 1));
}

ZERO_INLINE Features find_features(const State& state) {
  Bits moves = placements(state.mine, state.theirs), replies = placements(state.theirs, state.mine);
  int discs = count_bits(state.mine | state.theirs);
  Bits counts = one_hot(count_bits(moves), 15, 0) | one_hot(count_bits(replies), 15, 15) |
                one_hot(count_bits(state.mine), 8, 30) | one_hot(count_bits(state.theirs), 8, 38) |
                one_hot(discs / 4, 16, 46) | one_hot(discs % 2, 2, 62);
  return {{{state.mine, state.theirs, moves, replies, counts}}};
}

// These squares and all that touch them.
ZERO_INLINE Bits neighbours(Bits squares) {
  const Bits NOT_COLUMN_H = 0x7F7F7F7F7F7F7F7F;
  Bits row = squares | (squares & NOT_COLUMN_H) << 1 | (squares >> 1 & NOT_COLUMN_H);
  return row | row << 8 | row >> 8;
}

// The stage of the game, the replies left, the exposed discs made, and a corner given.
ZERO_INLINE int move_kind(const State& state, const Features&, int, const State& after) {
  Bits filled = after.mine | after.theirs, replies = placements(after.mine, after.theirs);
  int exposed = count_bits((after.theirs ^ state.mine) & neighbours(~filled));
  return at_most(count_bits(filled) / 16, 3) << 8 | at_most(count_bits(replies), 15) << 4 |
         at_most(exposed, 7) << 1 | ((replies & CORNERS) != 0);
}

// A quick guess at whether every move might lose at once.
ZERO_INLINE bool is_cornered(const State& state) { return count_bits(state.mine) <= 3; }
