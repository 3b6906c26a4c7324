// ---- Dense layers and convolutions. They take nearly all of a network's time, so these stand in
// for the generated loops, which work on one number at a time.

#ifdef ZERO_AVX2
const int LANES = 8, MOST_ROWS = 6;
#else
const int LANES = 4, MOST_ROWS = 4;
#endif
typedef float Floats __attribute__((vector_size(4 * LANES)));

ZERO_INLINE Floats add_product(Floats total, Floats weights, float input) {
#if defined(ZERO_AVX2) && !defined(__clang__)
  return __builtin_ia32_vfmaddps256(weights, input - Floats{}, total);
#else
  return total + weights * input;
#endif
}

constexpr int parts(int count, int size) { return (count + size - 1) / size; }

// For each row and unit, a weighted sum of TERMS inputs. A tile of HEIGHT rows and WIDTH vectors
// of units is summed at once, in registers.
template <int ROWS, int TERMS, int UNITS>
struct Layer {
  static const int HEIGHT = parts(ROWS, parts(ROWS, MOST_ROWS));
  static const int STRIPS = parts(UNITS, LANES * (ROWS == 1 ? 8 : 2));
  static const int WIDTH = parts(UNITS, LANES * STRIPS), STRIP = WIDTH * LANES;

  Floats weights[STRIPS][TERMS][WIDTH];
  int row_input[ROWS], term_input[TERMS];  // Their sum is the place of an input.
  int row_output[ROWS];
  bool is_ready;

  void load(const float* given, int term_step, int unit_step) {
    for (int unit = 0; unit < UNITS; unit++)
      for (int term = 0; term < TERMS; term++)
        weights[unit / STRIP][term][unit % STRIP / LANES][unit % LANES] =
            given[term * term_step + unit * unit_step];
    is_ready = true;
  }

  ZERO_INLINE void run(const float* input, const float* bias, float* output, int unit_step) {
    // With one row, the terms whose input is 0 are left out. After a ReLU, that is half of them.
    int terms[ROWS == 1 ? TERMS : 1], count = ROWS == 1 ? 0 : TERMS;
    for (int term = 0; ROWS == 1 && term < TERMS; term++) {
      terms[count] = term;
      count += input[term_input[term]] != 0;
    }
    for (int strip = 0; strip < STRIPS; strip++) {
      for (int start = 0; start < ROWS; start += HEIGHT) {
        int first = at_most(start, ROWS - HEIGHT);  // The last tile may overlap the one before.
        Floats totals[HEIGHT][WIDTH] = {};
        for (int index = 0; index < count; index++) {
          int term = ROWS == 1 ? terms[index] : index;
          const float* inputs = input + term_input[term];
#pragma GCC unroll 8
          for (int row = 0; row < HEIGHT; row++) {
            float x = inputs[row_input[first + row]];
#pragma GCC unroll 8
            for (int i = 0; i < WIDTH; i++)
              totals[row][i] = add_product(totals[row][i], weights[strip][term][i], x);
          }
        }
        float sums[HEIGHT][STRIP];
#pragma GCC unroll 16
        for (int i = 0; i < HEIGHT * WIDTH; i++) {
          Floats total = totals[i / WIDTH][i % WIDTH];
          memcpy(sums[i / WIDTH] + i % WIDTH * LANES, &total, sizeof total);
        }
        for (int row = 0; row < HEIGHT; row++)
          for (int unit = strip * STRIP, i = 0; i < STRIP && unit < UNITS; i++, unit++)
            output[row_output[first + row] + unit * unit_step] =
                sums[row][i] + (bias ? bias[unit] : 0);
      }
    }
  }
};

// NODE gives each layer its own copy of the weights. Those are (UNITS, TERMS) if BY_UNIT.
template <int NODE, int ROWS, int TERMS, int UNITS, bool BY_UNIT>
void dense(const void* input, const void* weights, const void* bias, void* output) {
  static Layer<ROWS, TERMS, UNITS> layer;
  if (!layer.is_ready) {
    layer.load((const float*)weights, BY_UNIT ? 1 : UNITS, BY_UNIT ? TERMS : 1);
    for (int term = 0; term < TERMS; term++) layer.term_input[term] = term;
    for (int row = 0; row < ROWS; row++)
      layer.row_input[row] = row * TERMS, layer.row_output[row] = row * UNITS;
  }
  layer.run((const float*)input, (const float*)bias, (float*)output, 1);
}

// One of a convolution's two directions.
template <int INPUT, int OUTPUT, int KERNEL, int STRIDE, int DILATION, int PAD>
struct Axis {
  static const int in = INPUT, out = OUTPUT, kernel = KERNEL;
  static const int stride = STRIDE, dilation = DILATION, pad = PAD;
  static const int reach = (OUTPUT - 1) * STRIDE + (KERNEL - 1) * DILATION + 1;
  static const int padded = reach > PAD + INPUT ? reach : PAD + INPUT;
};

// A row of the layer is a cell of the output, and a term is a cell of the kernel in one channel.
template <int NODE, int IMAGES, int CHANNELS, int UNITS, class Y, class X>
void convolve(const void* input, const void* weights, const void* bias, void* output) {
  const int CELLS = Y::out * X::out, KERNEL = Y::kernel * X::kernel, TERMS = CHANNELS * KERNEL;
  const int PLANE = Y::padded * X::padded;
  static Layer<IMAGES * CELLS, TERMS, UNITS> layer;
  static float padded[IMAGES * CHANNELS * PLANE];
  if (!layer.is_ready) {
    layer.load((const float*)weights, 1, TERMS);
    for (int term = 0; term < TERMS; term++) {
      int y = term % KERNEL / X::kernel * Y::dilation, x = term % X::kernel * X::dilation;
      layer.term_input[term] = term / KERNEL * PLANE + y * X::padded + x;
    }
    for (int row = 0; row < IMAGES * CELLS; row++) {
      int y = row % CELLS / X::out * Y::stride, x = row % X::out * X::stride;
      layer.row_input[row] = row / CELLS * CHANNELS * PLANE + y * X::padded + x;
      layer.row_output[row] = row / CELLS * UNITS * CELLS + row % CELLS;
    }
  }
  for (int plane = 0; plane < IMAGES * CHANNELS; plane++)
    for (int y = 0; y < Y::in; y++)
      memcpy(padded + plane * PLANE + (y + Y::pad) * X::padded + X::pad,
             (const float*)input + (plane * Y::in + y) * X::in, X::in * sizeof(float));
  layer.run(padded, (const float*)bias, (float*)output, CELLS);
}

// The generated code takes arrays of many shapes. This passes for any of them.
struct Floating {
  float* numbers;
  template <class T> operator T*() { return (T*)numbers; }
};
