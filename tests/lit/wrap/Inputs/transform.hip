// A call that uses LDS, which lld would lay out itself by default.
__device__ __attribute__((noinline)) int transform(int value) {
  static __shared__ volatile int products[64];
  products[__builtin_amdgcn_workitem_id_x()] = 3 * value;
  return products[__builtin_amdgcn_workitem_id_x()] + 1;
}
