// Templates, lambdas, operators, destructors and varargs, with structures of each size passed and returned by value.

#include "support/hip.h"

template <class T, int N> struct Vector {
  T elements[N];

  template <class F> __device__ static Vector make(F get_element) {
    Vector result;
    for (int i = 0; i < N; i++) result.elements[i] = get_element(i);
    return result;
  }
  __device__ Vector operator+(Vector other) const { return make([&](int i) { return T(elements[i] + other.elements[i]); }); }
  __device__ NOINLINE Vector operator*(T factor) const { return make([=, *this](int i) { return T(elements[i] * factor); }); }
};

// Modifies its by-value parameter, which must not affect the caller.
template <class T, int N> __device__ NOINLINE T evaluate_polynomial(Vector<T, N> terms, T x) {
  for (int i = 1; i < N; i++) terms.elements[i] += terms.elements[i - 1] * x;
  return terms.elements[N - 1];
}

template <class T, int N> __device__ T test_vector_type(const u32 *input) {
  auto a = Vector<T, N>::make([input](int i) { return T(input[i] % 251); });
  auto b = a * T(3) + a;
  return evaluate_polynomial(b, T(input[0] % 5)) + evaluate_polynomial(b, T(2)) + b.elements[input[1] % N];
}

struct Mixed {
  bool flag;
  signed char small;
  double wide;
  short half_word;
  u32 low : 5, high : 20;
};

__device__ NOINLINE Mixed transform_fields(bool flip, Mixed mixed, signed char step, u16 mask) {
  return {mixed.flag != flip, (signed char)(mixed.small ^ step), mixed.wide / 3, short(mixed.half_word & mask), mixed.high & 31u, mixed.low * 999u};
}

struct DestructorTracker {
  u32 &total;
  u32 weight;
  __device__ DestructorTracker(u32 &total, u32 weight) : total(total), weight(weight) {}
  __device__ DestructorTracker(const DestructorTracker &other) : total(other.total), weight(other.weight + 1) {}
  __device__ NOINLINE ~DestructorTracker() { total = total * 31 + weight; }
};

__device__ NOINLINE u32 get_double_weight(DestructorTracker tracker) { return tracker.weight * 2; }

template <class... Terms> __device__ NOINLINE u64 hash_terms(Terms... terms) {
  u64 sum = 0;
  ((sum = sum * 1000003 + u64(terms)), ...);
  return sum;
}

// Passes enough arguments that some go on the stack.
template <int... I> __device__ u64 pass_many_arguments(const u32 *input) { return hash_terms(u64(input[I]) << I..., (signed char)input[I]..., u16(input[I])...); }

__device__ NOINLINE u64 hash_variadic(u32 pair_count, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, pair_count);
  u64 sum = 0;
  while (pair_count--) {
    sum = sum * 31 + __builtin_va_arg(arguments, int);
    sum += u64(__builtin_va_arg(arguments, double));
  }
  __builtin_va_end(arguments);
  return sum;
}

TEST {
  input += get_global_item_id();
  u32 *row = get_item_row(words);
  row[0] = test_vector_type<u8, 3>(input);
  row[1] = test_vector_type<u16, 5>(input);
  row[2] = test_vector_type<u32, 1>(input);
  row[3] = test_vector_type<u32, 16>(input);
  row[4] = test_vector_type<u32, 40>(input);
  row[5] = test_vector_type<u64, 9>(input) >> 3;
  *get_item_row(floats) = test_vector_type<float, 4>(input);
  *get_item_row(doubles) = test_vector_type<double, 20>(input);

  Mixed mixed = {bool(input[0] & 1), (signed char)input[1], double(input[2]), short(input[3]), input[4] & 31, input[5] >> 12};
  for (u32 iteration = 0; iteration <= input[6] % 3; iteration++) mixed = transform_fields(input[iteration] & 2, mixed, input[7], input[8]);
  row[6] = mixed.flag + 2 * mixed.small + 512 * mixed.half_word;
  row[7] = mixed.low + 32 * mixed.high;
  get_item_row(doubles)[1] = mixed.wide;

  u32 total = 0;
  {
    DestructorTracker outer(total, input[9]);
    if (input[10] & 1) row[8] = get_double_weight(outer);
  }
  row[9] = total;
  u64 folded = pass_many_arguments<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11>(input);
  row[10] = folded, row[11] = folded >> 32;
  row[12] = hash_variadic(input[11] % 4, (signed char)input[0], double(input[1]), int(input[2]), double(input[3]), short(input[4]), 7.0f);
}
