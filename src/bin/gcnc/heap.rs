//! Configures glibc's heap for one short run, whose time would otherwise go largely to page faults.

/// The increment by which the heap grows. Only pages that are touched use memory.
const INCREMENT_BYTES: i32 = 32 << 20;

/// Keeps large and freed blocks in the heap, and requests huge pages for it. Each request is only a hint.
pub fn configure_heap() {
    // SAFETY: no other thread exists yet, and `madvise` with this flag changes no contents.
    unsafe {
        for parameter in [libc::M_TOP_PAD, libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
            libc::mallopt(parameter, INCREMENT_BYTES);
        }
        let start = libc::sbrk(0);
        // This exceeds the heap's free space, so the heap grows by one increment.
        libc::free(std::hint::black_box(libc::malloc(1 << 20)));
        libc::madvise(start, libc::sbrk(0).addr().saturating_sub(start.addr()), libc::MADV_HUGEPAGE);
    }
}
