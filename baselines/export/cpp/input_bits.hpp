// ---- The built-in network's inputs that are on, a bit for each.

const int INPUT_WORDS = (INPUTS + 63) / 64;
struct InputBits {
  Bits words[INPUT_WORDS + 1];  // `set` may touch a word past the last.

  // Turns on input `first + i` for each bit i.
  ZERO_INLINE void set(unsigned first, Bits bits) {
    words[first / 64] |= bits << first % 64;
    words[first / 64 + 1] |= bits >> 1 >> (63 - first % 64);
  }
};
