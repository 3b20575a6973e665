// Structures and vectors as OpenCL arguments, with recursion and function pointers, which clang allows.

#include "support/opencl.h"

typedef struct {
  u32 state[20];
  u8 round_count;
} Sponge;

typedef struct {
  short3 position;
  uchar4 colour;
} Point;

NOINLINE Sponge permute_state(Sponge sponge, u32 word) {
  for (u32 i = 0; i < 20; i++) word = sponge.state[i] += rotate(word, i) ^ sponge.round_count;
  sponge.round_count++;
  return sponge;
}

NOINLINE Point reflect_point(Point point, char shift) { return (Point){point.position.zxy ^ (short)shift, point.colour.wzyx}; }

NOINLINE uint16 blend_vectors(uint16 a, uint16 b, uint16 c, uint4 d) { return (a ^ b.sfedcba9876543210) + c * (uint16)(d, d, d, d); }

constant u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

// Counts the subsets of `terms` that sum to `target_sum`. `step_count` is in the outermost caller's frame.
u32 count_subsets(constant u32 *terms, u32 count, u32 target_sum, private u32 *step_count) {
  ++*step_count;
  if (count == 0 || target_sum == 0) return target_sum == 0;
  u32 including_term = *terms <= target_sum ? count_subsets(terms + 1, count - 1, target_sum - *terms, step_count) : 0;
  return including_term + count_subsets(terms + 1, count - 1, target_sum, step_count);
}

u32 add_item_id(u32 x) { return x + get_local_id(0); }
u32 scale_by_popcount(u32 x) { return x * popcount(x); }
u32 hash_recursively(u32 x) { return x < 4096 ? x : hash_recursively(x >> 9) * 5 + hash_recursively(x & 511); }

// An explicit function pointer type would get an address space that no function has.
typedef __typeof__(&add_item_id) Function;

NOINLINE u32 apply_function(Function function, u32 x) { return function(x) ^ x; }

TEST {
  input += get_global_id(0);
  global u32 *row = GET_ITEM_ROW(words);
  Sponge first = {{input[0], input[1]}, 7}, current = first;
  for (u32 iteration = 0; iteration < input[2] % 3; iteration++) current = permute_state(current, input[iteration]);
  row[0] = current.state[input[3] % 20] + current.round_count + permute_state(first, 1).state[19] + first.state[1];

  Point point = reflect_point((Point){(short3)(input[0], input[1], input[2]), __builtin_astype(input[3], uchar4)}, input[4]);
  row[1] = point.position.x + 3 * point.position.y + 5 * point.position.z;
  row[2] = __builtin_astype(point.colour, u32);

  uint16 wide;
  for (u32 i = 0; i < 16; i++) wide[i] = input[i];
  row[3] = blend_vectors(wide, wide >> 3, wide + 9, wide.s37bf)[input[5] % 16];

  u32 step_count = 0;
  row[4] = count_subsets(primes, 3 + input[6] % 3, input[7] % 20, &step_count);
  row[5] = step_count;

  Function functions[] = {add_item_id, scale_by_popcount, hash_recursively};
  row[6] = apply_function(functions[input[8] % 3], input[9]);
  row[7] = functions[get_group_id(0)](input[10]);
}
