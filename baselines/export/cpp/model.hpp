// ---- A network of your own: what it is shown, and what its outputs mean.

struct Network {
  float weights[sizeof rounded_weights / sizeof(short)];
  float observations[BATCH][SIDE * SIDE * PLANES], masks[BATCH][ACTIONS];
  float policy[BATCH * ACTIONS], outcomes[BATCH * 3];
  int mover;
  bool is_ready;

  // Each block of weights was rounded to multiples of its own power of 2.
  void load() {
    for (unsigned i = 0; i < sizeof weights / sizeof(float); i++) {
      unsigned bits = (127 + exponents[i / RICE_BLOCK]) << 23;
      float step;
      memcpy(&step, &bits, sizeof step);
      weights[i] = rounded_weights[i] * step;
    }
    is_ready = true;
  }

  void look_at(const State& state) {
    if (!is_ready) load();
    Moves moves = legal_moves(state);
    memset(masks[0], 0, sizeof masks[0]);
    for (int i = 0; i < moves.count; i++) masks[0][moves.list[i]] = 1;
    // Every game's first planes are the mover's pieces, the opponent's, and the legal moves.
    // In a game with small boards, the next are those won by each, and those drawn.
    for (int cell = 0; cell < SIDE * SIDE; cell++) {
      int piece = owner(state, cell);
      int block = block_owner(state, cell / SIDE / BLOCK * (SIDE / BLOCK) + cell % SIDE / BLOCK);
      int me = state.mover, them = 1 - me;
      bool planes[] = {piece == me, piece == them, masks[0][cell] > 0,
                       block == me, block == them, block == 2};
      for (int plane = 0; plane < PLANES; plane++)
        observations[0][cell * CELL_STEP + plane * PLANE_STEP] = planes[plane];
    }
    for (int row = 1; row < BATCH; row++) {  // The graph may have been made for a larger batch.
      memcpy(observations[row], observations[0], sizeof observations[0]);
      memcpy(masks[row], masks[0], sizeof masks[0]);
    }
    run_graph(observations[0], masks[0], weights, policy, outcomes);
    mover = state.mover;
  }

  // A network with no policy leaves the scores at 0, as one with no score for a pass does that one.
  ZERO_INLINE float logit(const State&, int move, const State&) {
    if (NAMES_ITS_MOVE) return move == policy[0] ? 10 : 0;
    float score = move < SCORES ? policy[move] : 0;
    return GIVES_PROBABILITIES ? logarithm(score > 1e-30f ? score : 1e-30f) : score;
  }

  // From -1 to 1, for the player to move.
  float value() {
    const int COUNT = sizeof VALUE_WEIGHTS / sizeof(float);
    float top = outcomes[0], total = 0, shares = 0;
    for (int i = 1; i < COUNT; i++) top = fmaxf(top, outcomes[i]);
    for (int i = 0; i < COUNT; i++) {
      float share = OUTCOMES_ARE_LOGITS ? exponential(outcomes[i] - top) : outcomes[i];
      total += share * VALUE_WEIGHTS[i];
      shares += share;
    }
    total = (OUTCOMES_ARE_LOGITS ? total / shares : total) + VALUE_BIAS;
    return fmaxf(-1, fminf(1, total * VALUE_SIGNS[mover]));
  }
};

// As in `puct`, a loss is proven only when the search gets there.
ZERO_INLINE bool is_lost_at_once(const State&) { return false; }
