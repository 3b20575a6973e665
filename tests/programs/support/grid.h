// The launch that every program gets. xtask/src/programs.rs has the same constants.
//
// A program has one kernel: test(u32 *words, float *floats, double *doubles, const u32 *input). Each output has a row
// for each work-item, and then one that all of them share. Words must equal the host's, and the floats match
// within a tolerance.

#define GROUP_COUNT 2
#define GROUP_SIZE 96
#define ROW_LENGTH 16
#define SHARED_ROW (GROUP_COUNT * GROUP_SIZE * ROW_LENGTH)
#define OUTPUT_LENGTH (SHARED_ROW + ROW_LENGTH)
#define INPUT_LENGTH 1024

#define NOINLINE __attribute__((noinline))

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;

#ifndef __AMDGCN__
#ifdef __cplusplus
extern "C" {
#endif
u32 get_host_item_id(void);
u32 get_host_group_id(void);
void wait_at_host_barrier(void);
#ifdef __cplusplus
}
#endif
#endif
