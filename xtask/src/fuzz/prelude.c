// The types and operations of random C kernels. Each operation is defined for all operands.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
typedef struct { u8 tag; u16 count; u32 key; u64 sum; } record;

#define GLOBAL __attribute__((address_space(1)))
#define INLINE static inline __attribute__((always_inline))

#define INTEGER_OPERATIONS(U, S, BITS)                                                                 \
  INLINE U shl_##U(U a, U b) { return a << b % BITS; }                                                 \
  INLINE U shr_##U(U a, U b) { return a >> b % BITS; }                                                 \
  INLINE U sar_##U(U a, U b) { return (S)a >> b % BITS; }                                              \
  INLINE U rotate_##U(U a, U b) { return a << b % BITS | a >> -b % BITS; }                             \
  INLINE U udiv_##U(U a, U b) { return b ? a / b : a; }                                                \
  INLINE U urem_##U(U a, U b) { return b ? a % b : a; }                                                \
  INLINE U sdiv_##U(U a, U b) { return b + 1 > 1 ? (S)a / (S)b : a; }                                  \
  INLINE U srem_##U(U a, U b) { return b + 1 > 1 ? (S)a % (S)b : a; }                                  \
  INLINE U min_##U(U a, U b) { return a < b ? a : b; }                                                 \
  INLINE U max_##U(U a, U b) { return (S)a > (S)b ? a : b; }                                           \
  INLINE U distance_##U(U a, U b) { return a > b ? a - b : b - a; }                                    \
  INLINE U saturate_##U(U a, U b) { return a + b < a ? ~(U)0 : a + b; }                                \
  INLINE U count_##U(U a, U b) { return __builtin_popcountg(a) + __builtin_clzg(b, BITS); }            \
  INLINE U high_##U(U a, U b) { return (unsigned __int128)a * b >> BITS; }

INTEGER_OPERATIONS(u32, s32, 32)
INTEGER_OPERATIONS(u64, s64, 64)

// A NaN's bits differ between processors, so they must not reach the output.
#define FLOAT_OPERATIONS(F, U, SUFFIX)                                                                 \
  INLINE F min_##F(F a, F b) { return a < b ? a : b; }                                                 \
  INLINE F root_##F(F a, F b) { return __builtin_sqrt##SUFFIX(__builtin_fabs##SUFFIX(a)) - b; }        \
  INLINE F floor_##F(F a, F b) { return __builtin_floor##SUFFIX(a) + b; }                              \
  INLINE F fma_##F(F a, F b) { return __builtin_fma##SUFFIX(a, b, -a); }                               \
  INLINE U bits_##F(F a) { return a != a ? 1 : __builtin_bit_cast(U, a); }                             \
  INLINE s32 integer_##F(F a) { return a > -2e9f && a < 2e9f ? (s32)a : 7; }

FLOAT_OPERATIONS(f32, u32, f)
FLOAT_OPERATIONS(f64, u64, )

INLINE u32 fold(u64 a) { return a + 31 * (a >> 32); }
