// Work across the lanes of vectors.
#define LANE_NUMBERS_OF_4 (int4)(0, 1, 2, 3)
#define LANE_NUMBERS_OF_8 (int8)(LANE_NUMBERS_OF_4, LANE_NUMBERS_OF_4 + 4)
#define LANE_NUMBERS_OF_16 (int16)(LANE_NUMBERS_OF_8, LANE_NUMBERS_OF_8 + 8)
#define LANE_NUMBERS_OF(width) LANE_NUMBERS_OF_##width
#define LANE_NUMBERS(width) LANE_NUMBERS_OF(width)

// Transposes an array of `width` vectors of that width, in registers. Each round moves the lowest
// bit of a lane's number to the top of its vector's, and the reverse.
#define TRANSPOSE(Vector, width, square)                                           \
  UNROLL                                                                           \
  for (int round = 1; round < (width); round *= 2) {                               \
    Vector dealt[width];                                                           \
    UNROLL                                                                         \
    for (int i = 0; i < (width) / 2; ++i) {                                        \
      dealt[i] = (Vector)(square[2 * i].even, square[2 * i + 1].even);             \
      dealt[i + (width) / 2] = (Vector)(square[2 * i].odd, square[2 * i + 1].odd); \
    }                                                                              \
    UNROLL                                                                         \
    for (int i = 0; i < (width); ++i) square[i] = dealt[i];                        \
  }
