#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#ifndef __wasm__
#include <chrono>
#include <cstdio>
#endif

// CodinGame builds with no flags, so the file asks for its own. On x86-64 it needs a CPU with AVX2,
// unless ZERO_PORTABLE is defined.
#ifndef __clang__
#pragma GCC optimize("O3,inline")
#if defined(__x86_64__) && !defined(ZERO_PORTABLE)
#pragma GCC target("avx2,bmi,bmi2,popcnt")
#define ZERO_AVX2
#endif
#elif defined(__AVX2__)
#define ZERO_AVX2
#endif

// Without a flag, g++ inlines little unless it must.
#define ZERO_INLINE inline __attribute__((always_inline))
