#include "reverse-rows.h"

#ifdef EXTERNAL_TRANSFORM
__device__ int transform(int value);
#else
__device__ static int transform(int value) { return 3 * value + 1; }
#endif

extern "C" __global__ void reverse_rows(volatile int *data) { REVERSE_ROWS(data, __builtin_amdgcn_workitem_id_x()); }
