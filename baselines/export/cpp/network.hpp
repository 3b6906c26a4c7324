// ---- The built-in network, in 16-bit integers.
//
//   inputs -> hidden, in 8 views -+-> a logit for each legal move, plus its kind's bias
//                                 +-> summed over the views -> second layer -> value (tanh)
//
// Each view is the same layer on the board turned by one symmetry. Inputs are 0 or 1, so that layer
// is a sum of rows, and a position shares most of them with one that was seen a moment ago.

const int VECTORS = HIDDEN / LANES;  // in a row of weights
const int BLOCK = 8;                 // vectors that are summed at once, in registers
const int REMEMBERED = 32;           // positions whose sums are kept

// It must start as zeros, which is right for positions with no input on.
struct Network {
  Shorts sums[REMEMBERED][VIEWS][VECTORS];
  Shorts hidden[VIEWS][VECTORS];
  InputBits seen[REMEMBERED];
  int oldest;
  Features features;  // of the position that it looked at last

  // The remembered position that differs in the fewest inputs.
  ZERO_INLINE int nearest(const InputBits& inputs) {
    int best = INPUTS * REMEMBERED;
    for (int slot = 0; slot < REMEMBERED; slot++) {
      int distance = 0;
      for (int word = 0; word < INPUT_WORDS; word++)
        distance += count_bits(inputs.words[word] ^ seen[slot].words[word]);
      best = at_most(best, distance * REMEMBERED + slot);
    }
    return best % REMEMBERED;
  }

  // Appends the inputs that are on in `these` and off in `those`, and returns the list's length.
  ZERO_INLINE int list_extra(const InputBits& these, const InputBits& those, int* list, int count) {
    for (int word = 0; word < INPUT_WORDS; word++)
      for (Bits bits = these.words[word] & ~those.words[word]; bits; bits &= bits - 1)
        list[count++] = 64 * word + lowest_bit(bits);
    return count;
  }

  // Computes the first layer, which `logit` and `value` then read.
  void look_at(const State& state) {
    features = find_features(state);
    InputBits inputs = features.inputs;
    inputs.set(INPUTS - 1, 1);  // The last input is always on: its row is the bias.
    int changes[INPUTS], near = nearest(inputs);
    int added = list_extra(inputs, seen[near], changes, 0);
    int changed = list_extra(seen[near], inputs, changes, added);
    for (int view = 0; view < VIEWS; view++) {
      for (int start = 0; start < VECTORS; start += BLOCK) {
        Shorts total[BLOCK];
        for (int i = 0; i < BLOCK; i++) total[i] = sums[near][view][start + i];
        for (int change = 0; change < added; change++) {
          Shorts* row = (Shorts*)first_weights[input_images[view][changes[change]]] + start;
          for (int i = 0; i < BLOCK; i++) total[i] += row[i];
        }
        for (int change = added; change < changed; change++) {
          Shorts* row = (Shorts*)first_weights[input_images[view][changes[change]]] + start;
          for (int i = 0; i < BLOCK; i++) total[i] -= row[i];
        }
        for (int i = 0; i < BLOCK; i++) {
          sums[oldest][view][start + i] = total[i];
          hidden[view][start + i] = scaled_square(clip(total[i], HIDDEN_CEILING));
        }
      }
    }
    seen[oldest] = inputs;
    oldest = (oldest + 1) % REMEMBERED;
  }

  ZERO_INLINE Ints products(const short* weights, const Shorts* units) {
    Ints total = {};
    for (int i = 0; i < VECTORS; i++) total += multiply_add(((Shorts*)weights)[i], units[i]);
    return total;
  }

  ZERO_INLINE float logit(const State& state, int move, const State& after) {
    int kind = move_kind(state, features, move, after);
    Ints total = {};
    for (int view = 0; view < VIEWS; view++)
      total += products(policy_weights[move_images[view][move]], hidden[view]);
    return sum_lanes(total) * PRODUCT_UNIT + kind_bias[kind] * KIND_BIAS_UNIT;
  }

  // From -1 to 1, for the player to move.
  float value() {
    Shorts pooled[VECTORS];
    for (int i = 0; i < VECTORS; i++) {
      Shorts total = hidden[0][i];
      for (int view = 1; view < VIEWS; view++) total += hidden[view][i];
      pooled[i] = total;
    }
    float total = VALUE_BIAS;
    for (int unit = 0; unit < SECOND; unit++) {
      float level = sum_lanes(products(second_weights[unit], pooled)) * PRODUCT_UNIT;
      level += SECOND_BIAS[unit];
      float leaked = level * LEAK;
      total += (level > leaked ? level : leaked) * VALUE_WEIGHTS[unit];
    }
    return 1 - 2 / (exponential(2 * total) + 1.0);  // tanh
  }
};

inline bool can_win_at_once(const State& state) {
  Moves moves = legal_moves(state);
  for (int i = 0; i < moves.count; i++) {
    State after = play(state, moves.list[i]);
    if (is_over(after) && result(after) < 0) return true;
  }
  return moves.count == 0 && result(state) > 0;
}

// Whether the mover has lost, or is cornered and each move lets the opponent win at once. Such
// traps are too rare for the policy to learn to look for.
ZERO_INLINE bool is_lost_at_once(const State& state) {
  if (is_over(state)) return result(state) < 0;
  if (!is_cornered(state)) return false;
  Moves moves = legal_moves(state);
  for (int i = 0; i < moves.count; i++)
    if (!can_win_at_once(play(state, moves.list[i]))) return false;
  return true;
}
