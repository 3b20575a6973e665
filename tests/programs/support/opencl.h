// The subset of OpenCL C that the programs use: on the GPU from AMD's device libraries, and on the host as written here.

#include "grid.h"

#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

typedef u8 uchar4 __attribute__((ext_vector_type(4)));
typedef short short3 __attribute__((ext_vector_type(3)));
typedef u32 uint4 __attribute__((ext_vector_type(4)));
typedef u32 uint16 __attribute__((ext_vector_type(16)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef double double2 __attribute__((ext_vector_type(2)));

#define CLK_LOCAL_MEM_FENCE 1

#ifdef __AMDGCN__
#define BUILTIN(prototype, ...) __attribute__((overloadable, convergent)) prototype;
#else
#define BUILTIN(prototype, ...) __attribute__((overloadable)) static prototype { __VA_ARGS__; }
#endif

BUILTIN(u64 get_local_id(u32 axis), return axis ? 0 : get_host_item_id())
BUILTIN(u64 get_group_id(u32 axis), return axis ? 0 : get_host_group_id())
BUILTIN(u64 get_local_size(u32 axis), return axis ? 1 : GROUP_SIZE)
BUILTIN(u64 get_num_groups(u32 axis), return axis ? 1 : GROUP_COUNT)
BUILTIN(u64 get_global_id(u32 axis), return get_group_id(axis) * GROUP_SIZE + get_local_id(axis))
BUILTIN(void barrier(u32 fences), wait_at_host_barrier())

BUILTIN(u32 atomic_add(volatile global u32 *address, u32 value), return __atomic_fetch_add(address, value, __ATOMIC_RELAXED))
BUILTIN(u32 atomic_add(volatile local u32 *address, u32 value), return __atomic_fetch_add(address, value, __ATOMIC_RELAXED))
BUILTIN(u32 atomic_min(volatile local u32 *address, u32 value), return __atomic_fetch_min(address, value, __ATOMIC_RELAXED))

BUILTIN(u32 rotate(u32 x, u32 amount), return __builtin_rotateleft32(x, amount))
BUILTIN(u32 popcount(u32 x), return __builtin_popcount(x))
BUILTIN(u64 mul_hi(u64 x, u64 y), return (unsigned __int128)x * y >> 64)
BUILTIN(uchar4 add_sat(uchar4 x, uchar4 y), return __builtin_elementwise_add_sat(x, y))

BUILTIN(float4 sin(float4 x), return __builtin_elementwise_sin(x))
BUILTIN(float4 exp(float4 x), return __builtin_elementwise_exp(x))
BUILTIN(float4 pow(float4 x, float4 y), return __builtin_elementwise_pow(x, y))
BUILTIN(double2 log(double2 x), return __builtin_elementwise_log(x))
BUILTIN(double2 cos(double2 x), return __builtin_elementwise_cos(x))
BUILTIN(float sincos(float x, private float *cosine), *cosine = __builtin_cosf(x); return __builtin_sinf(x))
BUILTIN(float length(float4 x), return __builtin_sqrtf(x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w))

#define GET_ITEM_ROW(output) (output + ROW_LENGTH * get_global_id(0))

#define TEST kernel void test(global u32 *words, global float *floats, global double *doubles, global const u32 *input)
