// The subset of HIP that the programs use: on the GPU from AMD's device libraries, and on the host as plain C++.

#include "grid.h"

#ifdef __AMDGCN__

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

extern "C" __device__ u64 __ockl_get_local_id(u32), __ockl_get_local_size(u32), __ockl_get_group_id(u32);
// clang requires this declaration for any kernel, although only host code calls it.
extern "C" int hipLaunchKernel(...);

__device__ inline u32 get_item_id() { return __ockl_get_local_id(0); }
__device__ inline u32 get_group_id() { return __ockl_get_group_id(0); }
__device__ inline u32 get_group_size() { return __ockl_get_local_size(0); }
__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define DEFINE_MATH_FUNCTION(type, suffix, host_suffix, name, parameters, arguments) \
  extern "C" __device__ type __ocml_##name##_##suffix parameters;       \
  __device__ inline type name parameters { return __ocml_##name##_##suffix arguments; }

#else

#define __global__
#define __device__
#define __shared__ static
#define __constant__

inline u32 get_item_id() { return get_host_item_id(); }
inline u32 get_group_id() { return get_host_group_id(); }
inline u32 get_group_size() { return GROUP_SIZE; }
inline void __syncthreads() { wait_at_host_barrier(); }

#define DEFINE_MATH_FUNCTION(type, suffix, host_suffix, name, parameters, arguments) \
  inline type name parameters { return __builtin_##name##host_suffix arguments; }

#endif

extern "C" __device__ void __cxa_pure_virtual() { __builtin_trap(); }

#define MATH1(name) DEFINE_MATH_FUNCTION(float, f32, f, name, (float x), (x)) DEFINE_MATH_FUNCTION(double, f64, , name, (double x), (x))
#define MATH2(name)                                        \
  DEFINE_MATH_FUNCTION(float, f32, f, name, (float x, float y), (x, y)) \
  DEFINE_MATH_FUNCTION(double, f64, , name, (double x, double y), (x, y))

namespace math {
MATH1(sin) MATH1(cos) MATH1(tan) MATH1(asin) MATH1(exp) MATH1(expm1) MATH1(log) MATH1(log1p) MATH1(tanh) MATH1(erf)
MATH1(cbrt) MATH1(sqrt) MATH2(pow) MATH2(atan2) MATH2(hypot) MATH2(fmod)
}

template <class T> __device__ T atomicAdd(T *address, T value) { return __atomic_fetch_add(address, value, __ATOMIC_RELAXED); }
template <class T> __device__ T atomicMax(T *address, T value) { return __atomic_fetch_max(address, value, __ATOMIC_RELAXED); }
template <class T> __device__ T atomicXor(T *address, T value) { return __atomic_fetch_xor(address, value, __ATOMIC_RELAXED); }
template <class T> __device__ T atomicCAS(T *address, T expected, T value) {
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

__device__ inline u32 get_global_item_id() { return get_group_id() * get_group_size() + get_item_id(); }
template <class T> __device__ T *get_item_row(T *output) { return output + ROW_LENGTH * get_global_item_id(); }

#define TEST extern "C" __global__ void test(u32 *words, float *floats, double *doubles, const u32 *input)
