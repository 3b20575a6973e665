//! Reads LLVM IR into [`ir`](crate::ir). This is the only module that calls LLVM.

mod aliases;
mod attributes;
mod body;
mod constructors;
mod context;
mod data_layout;
mod function_pointers;
mod functions;
mod globals;
mod initializer;
mod inject_limits;
mod lds;
mod link;
mod llvm;
mod module;
mod optimize;
mod parse;
mod serialize;
mod signature;

use context::{FunctionContext, GlobalLocation};
pub use inject_limits::inject_limits;
pub use module::import_module;
pub use parse::{llvm_version, with_module};
pub use serialize::serialize_module;
