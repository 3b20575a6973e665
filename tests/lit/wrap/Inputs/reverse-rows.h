// Reverses the rows of a 48 by 64 matrix and applies `transform`. The volatile accesses keep 48 VGPRs live.
#define REVERSE_ROWS(data, column)                                                                                     \
  do {                                                                                                                 \
    int values[48];                                                                                                    \
    _Pragma("unroll") for (int row = 0; row < 48; row++) values[row] = data[row * 64 + column];                        \
    _Pragma("unroll") for (int row = 0; row < 48; row++) data[row * 64 + column] = transform(values[47 - row]);        \
  } while (0)
