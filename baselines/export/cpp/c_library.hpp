// ---- The part of C's library that a network's generated code calls, to a float's precision.

#if defined(ZERO_AVX2) && !defined(__clang__)
#pragma GCC target("fma")
#endif
#ifndef INFINITY
#define INFINITY __builtin_inff()
#endif
#ifndef NAN
#define NAN __builtin_nanf("")
#endif

ZERO_INLINE void memcpy(void* to, const void* from, size_t n) { __builtin_memcpy(to, from, n); }
ZERO_INLINE void memset(void* to, int byte, size_t n) { __builtin_memset(to, byte, n); }
ZERO_INLINE bool isnan(double x) { return x != x; }
ZERO_INLINE bool isinf(double x) { return __builtin_isinf(x); }
ZERO_INLINE bool isfinite(double x) { return __builtin_isfinite(x); }

// The exponent of x, plus a series for the rest, which is from 1 to 2.
inline double logarithm(double x) {
  if (!(x > 0) || isinf(x)) return x == 0 ? -INFINITY : x > 0 ? x : NAN;
  Bits bits;
  memcpy(&bits, &x, sizeof x);
  int power = int(bits >> 52) - 1023;
  bits -= Bits(power) << 52;
  memcpy(&x, &bits, sizeof x);
  double ratio = (x - 1) / (x + 1), series = 0;
  for (int term = 15; term > 0; term -= 2) series = series * ratio * ratio + 2.0 / term;
  return power * LN_2 + ratio * series;
}

// Formula 7.1.26 of Abramowitz and Stegun.
ZERO_INLINE float error_function(float x) {
  float t = 1 / (1 + 0.3275911f * __builtin_fabsf(x));
  float series = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
  series = t * (0.254829592f + t * (-0.284496736f + t * series));
  return __builtin_copysignf(1 - series * exponential(-x * x), x);
}

ZERO_INLINE double raised(double x, double y) {
  if (y == 2 || y == 3) return y == 2 ? x * x : x * x * x;
  if (y == 0 || (x == 0 && y > 0)) return y == 0;
  bool is_whole = y == int(y);
  double size = exponential(y * logarithm(is_whole ? __builtin_fabs(x) : x));
  return x < 0 && int(y) % 2 ? -size : size;
}

inline double sine(double x) {
  const double TURN = 6.283185307179586;
  x -= TURN * __builtin_rint(x / TURN);
  double series = 1;
  for (int term = 18; term > 0; term -= 2) series = 1 - series * x * x / (term * (term + 1));
  return x * series;
}

// Each has a form for doubles, and one for floats that ends in f.
#define ZERO_FORM(T, f, result) ZERO_INLINE T f(T x, [[maybe_unused]] T y = 0) { return result; }
#define ZERO_MATH(name, result) ZERO_FORM(double, name, result) ZERO_FORM(float, name##f, result)
ZERO_MATH(fabs, __builtin_fabs(x))
ZERO_MATH(sqrt, __builtin_sqrt(x))
ZERO_MATH(floor, __builtin_floor(x))
ZERO_MATH(ceil, __builtin_ceil(x))
ZERO_MATH(trunc, __builtin_trunc(x))
ZERO_MATH(rint, __builtin_rint(x))
ZERO_MATH(nearbyint, __builtin_rint(x))
ZERO_MATH(fmod, x - y * __builtin_trunc(x / y))
ZERO_MATH(fmax, x > y ? x : y)
ZERO_MATH(fmin, x < y ? x : y)
ZERO_MATH(exp, exponential(x))
ZERO_MATH(expm1, exponential(x) - 1)
ZERO_MATH(log, logarithm(x))
ZERO_MATH(log1p, logarithm(1.0 + x))
ZERO_MATH(tanh, 1 - 2 / (exponential(2 * x) + 1))
ZERO_MATH(sin, sine(x))
ZERO_MATH(cos, sine(x + 1.5707963267948966))
ZERO_MATH(erf, error_function(x))
ZERO_MATH(pow, raised(x, y))
