// OpenCL's built-in functions on scalars and vectors, local memory, barriers and atomics.

#include "support/opencl.h"

NOINLINE u32 reduce_sum(local u32 *partial, u32 value) {
  u32 item = get_local_id(0);
  partial[item] = value;
  for (u32 step = 64; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < step && item + step < get_local_size(0)) partial[item] += partial[item + step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return partial[0];
}

static float4 load_fractions(global const u32 *input) { return (float4)(input[0] % 999, input[1] % 999, input[2] % 999, input[3] % 999) / 256 + 0.125f; }

static void store_vector(global float *row, float4 values) {
  for (u32 i = 0; i < 4; i++) row[i] = values[i];
}

TEST {
  local u32 partial[GROUP_SIZE], bins[4], minimum;
  input += get_global_id(0);
  global u32 *row = GET_ITEM_ROW(words);
  if (get_local_id(0) < 4) bins[get_local_id(0)] = 0;
  if (get_local_id(0) == 0) minimum = ~0u;
  row[0] = reduce_sum(partial, input[0]);
  atomic_add(&bins[input[1] % 4], popcount(input[2]));
  atomic_min(&minimum, input[3]);
  atomic_add(&words[SHARED_ROW + input[4] % ROW_LENGTH], rotate(input[5], input[6]));
  barrier(CLK_LOCAL_MEM_FENCE);
  row[1] = bins[input[2] % 4];
  row[2] = minimum;
  row[3] = mul_hi((u64)input[0] << 32 | input[1], (u64)input[2] << 32 | input[3]);
  row[4] = __builtin_astype(add_sat(__builtin_astype(input[0], uchar4), __builtin_astype(input[1], uchar4)), u32);
  row[5] = get_num_groups(0) + 10 * get_local_size(1) + 100 * get_group_id(0) + 1000 * get_global_id(2);

  float4 x = load_fractions(input), y = load_fractions(input + 4);
  global float *singles = GET_ITEM_ROW(floats);
  store_vector(singles, sin(x));
  store_vector(singles + 4, exp(y));
  if (input[8] & 1) store_vector(singles + 8, pow(x, y));
  float cosine;
  singles[12] = sincos(y.x, &cosine);
  singles[13] = cosine;
  singles[14] = length(x);
  double2 logarithms = log((double2)(x.y, y.z) + 2), cosines = cos((double2)(input[0], y.w));
  for (u32 i = 0; i < 2; i++) GET_ITEM_ROW(doubles)[i] = logarithms[i], GET_ITEM_ROW(doubles)[2 + i] = cosines[i];
}
