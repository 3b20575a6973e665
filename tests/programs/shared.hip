// Shared memory that callees declare or receive, barriers inside callees, and atomics through flat pointers.

#include "support/hip.h"

template <class T, class Combine> __device__ NOINLINE T compute_scan(T value, Combine combine) {
  __shared__ T partial[GROUP_SIZE];
  for (u32 step = 1; step < get_group_size(); step *= 2) {
    partial[get_item_id()] = value;
    __syncthreads();
    if (get_item_id() >= step) value = combine(partial[get_item_id() - step], value);
    __syncthreads();
  }
  return value;
}

// The kernel and its callees must agree on the address of this variable.
struct Exchange {
  u16 slots[GROUP_SIZE];
  __device__ static Exchange &get_instance() {
    __shared__ Exchange exchange;
    return exchange;
  }
};

__device__ NOINLINE u32 read_slot(u32 distance) { return Exchange::get_instance().slots[(get_item_id() + distance) % get_group_size()]; }
__device__ NOINLINE u32 read_distant_slot(u32 distance) { return read_slot(distance * 7) + 1; }

__device__ NOINLINE void add_to_bin(u32 *bins, u32 key) { atomicAdd(&bins[key % 8], key >> 24); }

__device__ NOINLINE void multiply_atomically(u32 *address, u32 factor) {
  for (u32 expected = 0, observed; (observed = atomicCAS(address, expected, (expected | 1) * (factor | 1))) != expected;) expected = observed;
}

TEST {
  __shared__ u32 bins[8];
  __shared__ u64 maximum;
  __shared__ float total;
  u32 *row = get_item_row(words), item_input = input[get_global_item_id()];
  if (get_item_id() < 8) bins[get_item_id()] = 0;
  if (get_item_id() == 0) maximum = 0, total = 0;
  Exchange::get_instance().slots[get_item_id()] = item_input;
  __syncthreads();

  row[0] = compute_scan(item_input, [](u32 a, u32 b) { return a + b; });
  row[1] = compute_scan(u8(item_input), [](u8 a, u8 b) { return a > b ? a : b; });
  *get_item_row(doubles) = compute_scan(double(item_input), [](double a, double b) { return a + b; });
  row[2] = item_input & 1 ? read_slot(item_input % 5) : read_distant_slot(item_input % 11);

  // One call reaches LDS, global memory and the stack, each in some lanes.
  u32 private_bins[8] = {};
  u32 *bin_arrays[] = {bins, words + SHARED_ROW, private_bins};
  for (u32 iteration = 0; iteration < 4; iteration++) {
    u32 key = input[get_global_item_id() + 200 * iteration];
    add_to_bin(bin_arrays[key / 8 % 3], key);
  }
  for (u32 bin : private_bins) row[3] = row[3] * 31 + bin;
  atomicMax(&maximum, u64(item_input) * item_input);
  atomicAdd(&total, float(item_input % 64));
  atomicAdd(floats + SHARED_ROW, float(item_input % 16));
  atomicXor(words + SHARED_ROW + 8, item_input);
  if (item_input % 8 == 0) multiply_atomically(words + SHARED_ROW + 9, item_input);
  __syncthreads();

  row[4] = bins[get_item_id() % 8];
  row[5] = maximum >> 20;
  *get_item_row(floats) = total;
}
