//! Safe views of LLVM's objects, for queries that inkwell lacks or that panic in inkwell.
//!
//! A view is a pointer into a module that outlives the import, and no view leaves the front end. Every method checks
//! the class of its object before it calls a function that requires that class, which makes the `unsafe` blocks sound.

mod call;
mod debug;
mod global;
mod instruction;
mod module;
mod shim;
pub mod space;
mod types;
mod value;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::core::LLVMDisposeMessage;

pub use instruction::{AtomicOrdering, AtomicRmwBinOp, FastMath, LLVMOpcode, MetadataKind};
pub use module::Module;
pub use shim::{parse_unverified_module, run_passes};
pub use types::{DataLayout, MAX_NESTING, Type, TypeKind};
pub use value::Value;

/// Borrows the `length` bytes at `start`, which the module owns.
unsafe fn borrow_string<'a>(start: *const c_char, length: usize) -> Cow<'a, str> {
    if length == 0 {
        return Cow::Borrowed("");
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// Copies and frees the message at `start`, which LLVM allocated.
unsafe fn take_message(start: *mut c_char) -> String {
    unsafe {
        let copy = CStr::from_ptr(start).to_string_lossy().into_owned();
        LLVMDisposeMessage(start);
        copy
    }
}

/// Iterates over an LLVM linked list that starts at `first`.
fn iterate_list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let to_option = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(to_option(first), move |&item| to_option(unsafe { next(item) }))
}
