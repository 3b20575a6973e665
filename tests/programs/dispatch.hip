// Function pointers and virtual calls, to one target and to one for each lane, and variables that hold addresses.

#include "support/hip.h"

using Operation = u32 (*)(u32, u32);

__device__ u32 add(u32 a, u32 b) { return a + b; }
__device__ u32 divide(u32 a, u32 b) { return a / (b % 1000 + 1); }
__device__ u32 add_ids(u32 a, u32 b) { return (a ^ b) + get_item_id() + 1000 * get_group_id() + get_group_size(); }
static __device__ u32 look_up_shift(u32 a, u32 b) {
  u32 table[8];
  for (u32 i = 0; i < 8; i++) table[i] = a >> i;
  return table[b % 8];
}

__device__ Operation operations[] = {add, divide, add_ids, look_up_shift};
__device__ u32 weights[] = {3, 5, 7, 11};
__device__ u32 *ends[] = {&weights[0], &weights[3]};
__constant__ const char *const names[] = {"zero", "one", "two"};

__device__ NOINLINE Operation choose_operation(u32 key) { return key % 5 == 4 ? nullptr : operations[key % 5]; }
__device__ NOINLINE u32 apply_twice(Operation operation, u32 a, u32 b) { return operation(operation(a, b), b); }

struct Shape {
  __device__ virtual float compute_area() const = 0;
  __device__ virtual u32 count_corners() const { return 0; }
};

struct Named {
  u32 name = 0;
  __device__ virtual u32 get_initial() const { return names[name % 3][0]; }
};

struct Circle : Shape {
  float radius;
  __device__ Circle(float radius) : radius(radius) {}
  __device__ float compute_area() const override { return 3.14159f * radius * radius; }
};

// A call through `Named` needs a thunk that moves `this`.
struct Box : Shape, Named {
  float width, height;
  __device__ Box(float width, float height) : width(width), height(height) {}
  __device__ float compute_area() const override { return width * height; }
  __device__ u32 count_corners() const override { return 4; }
  __device__ u32 get_initial() const override { return Named::get_initial() + u32(width); }
};

struct Pair : Shape {
  const Shape &left, &right;
  __device__ Pair(const Shape &left, const Shape &right) : left(left), right(right) {}
  __device__ float compute_area() const override { return left.compute_area() + right.compute_area(); }
  __device__ u32 count_corners() const override { return 10 * left.count_corners() + right.count_corners() + 1; }
};

__device__ NOINLINE u32 call_member(const Shape &shape, u32 (Shape::*member)() const) { return (shape.*member)(); }
__device__ NOINLINE u32 call_get_initial(const Named &named) { return named.get_initial(); }

TEST {
  const u32 *item_input = input + get_global_item_id();
  u32 *row = get_item_row(words);
  for (u32 iteration = 0; iteration < 4; iteration++) row[0] = operations[(get_group_id() + iteration) % 4](row[0] + item_input[iteration], item_input[4]);
  for (u32 iteration = 0; iteration < item_input[0] % 4; iteration++) row[1] += operations[item_input[iteration + 1] % 4](item_input[5], item_input[iteration]);
  if (Operation chosen = choose_operation(item_input[2])) row[2] = apply_twice(chosen, item_input[3], item_input[4]) + (chosen == divide);
  row[3] = apply_twice([](u32 a, u32 b) { return a * b + 1; }, item_input[1], *ends[item_input[2] & 1]);

  Circle circle(item_input[0] % 10);
  Box box(item_input[1] % 10, item_input[2] % 10);
  box.name = item_input[3];
  const Shape *simple[] = {&circle, &box};
  Pair pair(*simple[item_input[4] & 1], *simple[item_input[5] & 1]), nested(pair, box);
  const Shape *shapes[] = {&circle, &box, &pair, &nested};
  *get_item_row(floats) = shapes[item_input[6] % 4]->compute_area();
  row[4] = call_member(*shapes[item_input[7] % 4], &Shape::count_corners);
  Named base;
  row[5] = call_get_initial(item_input[8] & 1 ? base : box);
}
