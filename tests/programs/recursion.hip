// Recursion to depths that differ between lanes, with pointers into the callers' frames, and dynamic allocas.

#include "support/hip.h"

__device__ u32 compute_fibonacci(u32 n) { return n < 2 ? n : compute_fibonacci(n - 1) + compute_fibonacci(n - 2); }

__device__ u32 compute_ackermann(u32 m, u32 n) { return m == 0 ? n + 1 : compute_ackermann(m - 1, n == 0 ? 1 : compute_ackermann(m, n - 1)); }

__device__ NOINLINE u64 apply_odd_step(u64 n, u32 remaining_steps);
__device__ NOINLINE u64 apply_even_step(u64 n, u32 remaining_steps) { return remaining_steps == 0 ? n : n ^ 3 * (n & 2 ? apply_odd_step : apply_even_step)(n / 2, remaining_steps - 1); }
__device__ NOINLINE u64 apply_odd_step(u64 n, u32 remaining_steps) { return remaining_steps == 0 ? ~n : apply_even_step(3 * n + 1, remaining_steps - 1); }

template <class T> __device__ void quicksort(T *first, T *end) {
  if (end - first < 2) return;
  T *middle = first;
  for (T *current = first; current != end; current++) {
    if (*current > end[-1]) continue;
    T moved = *current;
    *current = *middle, *middle++ = moved;
  }
  quicksort(first, middle - 1);
  quicksort(middle, end);
}

struct Link {
  const Link *previous;
  alignas(64) u32 value;
};

// Each frame holds one link of a list, which the deepest call walks.
__device__ NOINLINE u32 extend_list(const Link *previous, const u32 *values, u32 count) {
  if (count > 0) {
    Link link = {previous, *values};
    u32 rest = extend_list(&link, values + 1, count - 1);
    return rest + link.value;
  }
  u32 digest = 0;
  for (; previous; previous = previous->previous) digest = digest * 31 + previous->value + u64(&previous->value) % 64;
  return digest;
}

// Combines adjacent elements into a shorter row, until one element remains.
__device__ NOINLINE u32 reduce_adjacent(const u32 *row, u32 length) {
  if (length == 1) return *row;
  u32 *next = (u32 *)__builtin_alloca(sizeof(u32) * (length - 1));
  for (u32 i = 0; i + 1 < length; i++) next[i] = row[i] * 3 + row[i + 1];
  return reduce_adjacent(next, length - 1) ^ next[length - 2];
}

TEST {
  input += get_global_item_id();
  u32 *row = get_item_row(words);
  row[0] = compute_fibonacci(input[0] % 8);
  row[1] = compute_ackermann(input[1] % 3, input[2] % 3);
  row[2] = apply_even_step(input[3], input[4] % 6);
  row[3] = extend_list(nullptr, input, input[5] % 7);
  row[4] = reduce_adjacent(input, 1 + input[6] % 6);
  short sorted[6];
  for (u32 i = 0; i < 6; i++) sorted[i] = input[i];
  quicksort(sorted, sorted + 6);
  for (u32 i = 0; i < 6; i++) row[5 + i] = sorted[i];
}
