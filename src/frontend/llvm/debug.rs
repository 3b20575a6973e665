//! Debug information.

use std::path::Path;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::LLVMGetSubprogram;

use super::Value;

impl Value {
    pub fn has_debug_info(self) -> bool {
        self.is_function() && !unsafe { LLVMGetSubprogram(self.0) }.is_null()
    }

    /// Returns the file and line of an instruction that has a debug location.
    pub fn get_source_line(self) -> Option<(String, u32)> {
        let line =
            self.is_a(LLVMIsAInstruction).then(|| unsafe { LLVMGetDebugLocLine(self.0) }).filter(|&line| line > 0)?;
        let mut length = 0;
        let file = unsafe { super::borrow_string(LLVMGetDebugLocFilename(self.0, &mut length), length as usize) };
        Some((file.into_owned(), line))
    }

    /// Returns the path, line and column of an instruction or a function. The path is not empty and contains no NUL.
    pub fn get_source_position(self) -> Option<(String, u32, u32)> {
        let is_instruction = self.is_a(LLVMIsAInstruction);
        let line = (is_instruction || self.has_debug_info()).then(|| unsafe { LLVMGetDebugLocLine(self.0) });
        let line = line.filter(|&line| line > 0)?;
        let column = if is_instruction { unsafe { LLVMGetDebugLocColumn(self.0) } } else { 0 };
        let [directory, file] = [LLVMGetDebugLocDirectory, LLVMGetDebugLocFilename].map(|get_string| {
            let mut length = 0;
            unsafe { super::borrow_string(get_string(self.0, &mut length), length as usize) }
        });
        let path = Path::new(&*directory).join(&*file).to_string_lossy().replace('\0', "");
        (!path.is_empty()).then_some((path, line, column))
    }
}
