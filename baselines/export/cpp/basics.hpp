// ---- Basics. A page has no standard library, so the little that is needed is here.

using Bits = unsigned long long;

ZERO_INLINE int count_bits(Bits bits) { return __builtin_popcountll(bits); }
ZERO_INLINE int lowest_bit(Bits bits) { return __builtin_ctzll(bits); }
ZERO_INLINE int at_most(int number, int limit) { return number < limit ? number : limit; }

const double LN_2 = 0.6931471805599453;

// e to the power of x, to a float's precision: a power of 2, times a short series for the rest.
ZERO_INLINE float exponential(float x) {
  x = x < -80 ? -80 : x > 80 ? 80 : x;
  int power = int(x / LN_2 + 128.5) - 128;
  double rest = x - power * LN_2, series = 1;
  for (int term = 7; term > 0; term--) series = 1 + series * (rest * (1.0 / term));
  Bits bits = Bits(power + 1023) << 52;
  double scale;
  __builtin_memcpy(&scale, &bits, sizeof scale);
  return series * scale;
}

// A move is the package's action: SIDE * row + column, or SIDE * SIDE for a pass.
struct Moves {
  int count;
  unsigned char list[ACTIONS];

  ZERO_INLINE void add(int move) { list[count++] = move; }
  bool has(int move) const {
    for (int i = 0; i < count; i++)
      if (list[i] == move) return true;
    return false;
  }
};
