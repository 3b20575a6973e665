//! Turns a failed allocation into an error message and exit status 1, where Rust and LLVM would abort.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::output;

#[global_allocator]
static ALLOCATOR: CheckedAllocator = CheckedAllocator;

struct CheckedAllocator;

extern "C" fn handle_out_of_memory() -> ! {
    #[cfg(all(feature = "llvm", target_os = "linux"))]
    crate::crash_guard::exit_if_reading();
    output::exit_with_error("out of memory")
}

fn check_pointer(pointer: *mut u8) -> *mut u8 {
    if pointer.is_null() { handle_out_of_memory() } else { pointer }
}

// SAFETY: every call is forwarded to the system allocator unchanged.
unsafe impl GlobalAlloc for CheckedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check_pointer(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        check_pointer(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        check_pointer(unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// LLVM allocates with both `new` and `malloc`, and its C interface has a hook for neither.
#[cfg(feature = "llvm")]
pub fn install_llvm_handlers() {
    use std::ffi::{c_char, c_void};

    type Handler = extern "C" fn(*mut c_void, *const c_char, bool);
    unsafe extern "C" {
        #[link_name = "_ZSt15set_new_handlerPFvvE"]
        safe fn set_new_handler(handler: extern "C" fn() -> !) -> *const c_void;
        #[link_name = "_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_"]
        safe fn install_bad_alloc_error_handler(handler: Handler, context: *mut c_void);
    }
    extern "C" fn handle_bad_alloc(_: *mut c_void, _: *const c_char, _: bool) {
        handle_out_of_memory()
    }
    set_new_handler(handle_out_of_memory);
    install_bad_alloc_error_handler(handle_bad_alloc, std::ptr::null_mut());
}
