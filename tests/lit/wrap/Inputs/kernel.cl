#include "reverse-rows.h"

static int transform(int value) { return 3 * value + 1; }

kernel void reverse_rows(volatile global int *data) { REVERSE_ROWS(data, __builtin_amdgcn_workitem_id_x()); }
