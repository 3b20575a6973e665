// Debian has no device runtime for clang 22. This defines the two symbols that version 19's lacks.
const __attribute__((address_space(4))) int __oclc_ABI_version = 500;

void __kmpc_parallel_51(void *, int, int, int, int, void *, void *, void **, long);

void __kmpc_parallel_60(void *location, int thread_id, int condition, int thread_count, int binding, void *function,
                        void *wrapper, void **arguments, long argument_count, int is_strict) {
  __kmpc_parallel_51(location, thread_id, condition, thread_count, binding, function, wrapper, arguments, argument_count);
}
