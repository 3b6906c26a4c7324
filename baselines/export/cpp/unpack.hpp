// ---- Reads the tables from PACKED, the text at the end of this file.

extern const char16_t PACKED[];

// Each character holds 15 bits. Numbers come in blocks, as Rice codes: a block starts with a
// width, and each number is then its high part in unary, followed by so many low bits.
struct Unpacker {
  int position;  // in bits

  ZERO_INLINE int bit() {
    int code = PACKED[position / 15];
    code -= code < SECOND_RANGE ? FIRST_RANGE : SECOND_RANGE - FIRST_RANGE_SIZE;
    return code >> (14 - position++ % 15) & 1;
  }

  ZERO_INLINE int append_bits(int number, int count) {
    while (count--) number = 2 * number + bit();
    return number;
  }

  // Fills a table with multiples of `step`. The codes 0, 1, 2, 3 stand for 0, 1, -1, 2, and so on.
  void read(void* table, int count, int step) {
    for (int i = 0, width = 0; i < count; i++) {
      if (i % RICE_BLOCK == 0) width = append_bits(0, 4);
      int high = 0;
      while (!bit()) high++;
      int code = append_bits(high, width);
      short number = step * (code % 2 ? code / 2 + 1 : -code / 2);
      __builtin_memcpy((short*)table + i, &number, sizeof number);
    }
  }
};
