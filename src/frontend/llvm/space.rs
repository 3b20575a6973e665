//! The numbers of AMDGPU's address spaces.

pub const FLAT: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const REGION: u32 = 2;
pub const LOCAL: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const PRIVATE: u32 = 5;
pub const BUFFER_RESOURCE: u32 = 8;
