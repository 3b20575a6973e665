#![feature(no_core, lang_items, abi_gpu_kernel)]
#![allow(internal_features)]
#![no_core]
#![crate_type = "lib"]

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "copy"]
pub trait Copy {}
impl Copy for f32 {}
impl Copy for *mut f32 {}
#[lang = "mul"]
pub trait Mul<Right = Self> {
    type Output;
    fn mul(self, right: Right) -> Self::Output;
}
impl Mul for f32 {
    type Output = f32;
    fn mul(self, right: f32) -> f32 {
        self * right
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn scale(output: *mut f32, input: f32) {
    unsafe { *output = input * 0.1 }
}
