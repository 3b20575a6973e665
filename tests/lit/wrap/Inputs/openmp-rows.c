#include "reverse-rows.h"

static int transform(int value) { return 3 * value + 1; }

void reverse_rows(volatile int *data) {
#pragma omp target teams distribute parallel for map(data[ : 48 * 64])
  for (int column = 0; column < 64; column++) REVERSE_ROWS(data, column);
}
