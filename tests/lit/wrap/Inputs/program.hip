#include <hip/hip_runtime.h>

#include "reverse-rows.h"

__device__ static int transform(int value) { return 3 * value + 1; }

extern "C" __global__ void reverse_rows(volatile int *data) { REVERSE_ROWS(data, threadIdx.x); }

int main() {
  int *data;
  if (hipMalloc(&data, 48 * 64 * sizeof(int)) != hipSuccess) return 1;
  reverse_rows<<<1, 64>>>(data);
  return hipDeviceSynchronize();
}
