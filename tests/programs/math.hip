// AMD's math library, in single and double precision, with arguments that take its slow paths in some lanes.

#include "support/hip.h"

template <class T> __device__ void evaluate_functions(T *row, const u32 *input) {
  using namespace math;
  T unit = T(input[0] % 2001) / 1024 - T(0.97), positive = T(input[1] % 100000 + 1) / 997;
  // The largest angles need the Payne-Hanek range reduction.
  T angle = unit * T(1ul << input[2] % 40);
  T results[ROW_LENGTH] = {
      sin(angle), cos(angle), tan(unit), asin(unit), exp(20 * unit), expm1(unit / 100), log(positive), log1p(unit),
      tanh(3 * unit), erf(2 * unit), cbrt(angle), sqrt(positive), pow(positive, 5 * unit), atan2(unit, positive - 50),
      hypot(angle, positive), fmod(angle, positive),
  };
  for (u32 i = 0; i < ROW_LENGTH; i++) row[i] = results[i];
}

TEST {
  evaluate_functions(get_item_row(floats), input + get_global_item_id());
  evaluate_functions(get_item_row(doubles), input + get_global_item_id());
}
