// Runs a program on the CPU with a thread for each work-item, from standard input to standard output.

#include <pthread.h>
#include <stdio.h>

#include "grid.h"

void test(u32 *words, float *floats, double *doubles, const u32 *input);

static u32 input[INPUT_LENGTH], words[OUTPUT_LENGTH];
static float floats[OUTPUT_LENGTH];
static double doubles[OUTPUT_LENGTH];

static _Thread_local u32 item;
static u32 group;
static pthread_barrier_t barrier;

u32 get_host_item_id(void) { return item; }
u32 get_host_group_id(void) { return group; }
void wait_at_host_barrier(void) { pthread_barrier_wait(&barrier); }

static void *run_work_item(void *index) {
  item = (u64)index;
  test(words, floats, doubles, input);
  return NULL;
}

int main(void) {
  if (!fread(input, sizeof input, 1, stdin)) return 1;
  pthread_barrier_init(&barrier, NULL, GROUP_SIZE);
  for (group = 0; group < GROUP_COUNT; group++) {
    pthread_t threads[GROUP_SIZE];
    for (u64 index = 0; index < GROUP_SIZE; index++)
      if (pthread_create(&threads[index], NULL, run_work_item, (void *)index)) return 1;
    for (u64 index = 0; index < GROUP_SIZE; index++) pthread_join(threads[index], NULL);
  }
  fwrite(words, sizeof words, 1, stdout);
  fwrite(floats, sizeof floats, 1, stdout);
  fwrite(doubles, sizeof doubles, 1, stdout);
}
