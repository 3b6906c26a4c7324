// ---- Vectors of 16-bit integers, for AVX2, for WebAssembly, and for any other CPU.

#ifdef ZERO_AVX2
const int LANES = 16;
#else
const int LANES = 8;
#endif
typedef short Shorts __attribute__((vector_size(2 * LANES), may_alias));
typedef int Ints __attribute__((vector_size(2 * LANES)));

// Multiplies lane by lane, and adds each two neighbouring products.
ZERO_INLINE Ints multiply_add(Shorts a, Shorts b) {
#if defined(ZERO_AVX2)
  return __builtin_ia32_pmaddwd256(a, b);
#elif defined(__wasm__)
  return __builtin_wasm_dot_s_i32x4_i16x8(a, b);
#else
  Ints x = (Ints)a, y = (Ints)b;
  return (x >> 16) * (y >> 16) + (x << 16 >> 16) * (y << 16 >> 16);
#endif
}

// x * x / 1024 rounded down, for x from 0 to 2047, with no product wider than a lane.
ZERO_INLINE Shorts scaled_square(Shorts x) {
#if defined(ZERO_AVX2)
  return __builtin_ia32_pmulhw256(x << 3, x << 3);
#else
  Shorts high = x >> 5, low = x & 31;
  return high * high + ((2 * high * low + (low * low >> 5)) >> 5);
#endif
}

ZERO_INLINE Shorts clip(Shorts x, short ceiling) {
  Shorts bottom = {}, top = bottom + ceiling;
#ifdef __clang__
  return __builtin_elementwise_min(__builtin_elementwise_max(x, bottom), top);
#else
  x = x > bottom ? x : bottom;
  return x < top ? x : top;
#endif
}

ZERO_INLINE int sum_lanes(Ints x) {
  int sum = 0;
  for (int lane = 0; lane < LANES / 2; lane++) sum += x[lane];
  return sum;
}
