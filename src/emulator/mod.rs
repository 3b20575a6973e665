//! Loads a code object as the HSA runtime does and executes it, with a fault for any behaviour that is unpredictable on
//! a GPU.
//!
//! ```no_run
//! use gcnc::emulator::{Argument, Executable, Launch};
//!
//! let code = Executable::load(&std::fs::read("fill.hsaco")?)?;
//! let mut arguments = [Argument::Buffer(vec![0; 1024]), Argument::Value(7u32.to_le_bytes().into())];
//! let stats = code.run(&Launch::new("fill", [4, 1, 1], [64, 1, 1]), &mut arguments)?;
//! println!("{} instructions left {:?}", stats.instructions, arguments[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod approximate;
mod arguments;
mod bits;
mod control;
mod dispatch;
mod error;
mod float;
mod launch;
mod machine;
mod memory;
mod modifiers;
mod program;
mod scalar;
mod strict;
#[cfg(test)]
mod tests;
mod timing;
mod uninitialized;
mod vector;
mod wave;

use std::mem;
use std::ops::Range;

pub use approximate::Approximation;
pub use error::{Fault, FaultKind, RunError};
pub use launch::{Argument, Launch};
pub use timing::Stats;

use self::dispatch::Dispatch;
use self::machine::Machine;
use self::memory::{IMAGE_BASE, KERNARG_ADDRESS, LDS_BASE, Memory, PACKET_ADDRESS, QUEUE_ADDRESS, Region};
use self::program::Program;
use self::uninitialized::UninitializedFill;
use crate::elf::{self, CodeObject, Image};
use crate::error::{Error, Result};
use crate::metadata::{Descriptor, Kernel, KernelKind};
use crate::target::Subtarget;

/// A loaded code object.
#[derive(Clone, Debug)]
pub struct Executable {
    target: Subtarget,
    kernels: Vec<Kernel>,
    image: Image,
}

impl Executable {
    /// Loads `bytes`, which hold a relocatable or a shared object.
    pub fn load(bytes: &[u8]) -> Result<Executable> {
        let object = CodeObject::parse(bytes)?;
        let target = Subtarget::from_elf_flags(object.flags).map_err(Error::invalid)?;
        Ok(Executable { target, kernels: object.read_metadata()?.kernels, image: object.load_image(IMAGE_BASE)? })
    }

    /// Runs a grid. Each run starts from the code object's own initial data, as its init kernels leave it. After a
    /// fault, the buffers hold what had been written until then.
    pub fn run(&self, launch: &Launch, arguments: &mut [Argument]) -> Result<Stats, RunError> {
        let kernel = self.find_kernel(launch)?;
        let mut data = self.image.bytes.clone();
        let is_init = |kernel: &&Kernel| kernel.kind == Some(KernelKind::Init);
        for init in self.kernels.iter().filter(is_init).take_while(|init| init.name != kernel.name) {
            let single_item = Launch::new(&init.name, [1; 3], [1; 3]);
            let &Launch { max_steps, dynamic_stack, min_stack, .. } = launch;
            self.dispatch_kernel(
                init,
                &Launch { max_steps, dynamic_stack, min_stack, ..single_item },
                &mut [],
                &mut data,
            )?;
        }
        self.dispatch_kernel(kernel, launch, arguments, &mut data)
    }

    /// `data` is the memory of the loaded code object, which the kernel may modify.
    fn dispatch_kernel(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &mut [Argument],
        data: &mut Vec<u8>,
    ) -> Result<Stats, RunError> {
        let mut initial_fill = UninitializedFill::new(launch.seed);
        let prepared = self.prepare_dispatch(kernel, launch, arguments, mem::take(data), &mut initial_fill);
        let (dispatch, mut memory) = prepared.map_err(|error| error.with_function(&kernel.name))?;
        let mut buffers = Vec::new();
        for (index, argument) in arguments.iter_mut().enumerate() {
            if let Argument::Buffer(bytes) = argument {
                let base = memory::get_buffer_address(index, bytes.len());
                memory.map_region(Region::new_writable(format!("argument {}", index + 1), base, mem::take(bytes)));
                buffers.push((base, bytes));
            }
        }
        let program = Program::new(&self.image, dispatch.target, dispatch.counts);
        let result = Machine::new(launch, &dispatch, program, &mut memory, initial_fill).run_grid();
        buffers.into_iter().for_each(|(base, bytes)| *bytes = mem::take(memory.get_region_bytes_mut(base)));
        *data = mem::take(memory.get_region_bytes_mut(IMAGE_BASE));
        Ok(result?)
    }

    /// The line that libomptarget prints for this launch under `LIBOMPTARGET_KERNEL_TRACE`, without its newline.
    pub fn trace(&self, launch: &Launch, trip_count: u64) -> Result<String> {
        let kernel = self.find_kernel(launch)?;
        let read_byte = |suffix: &str, offset: usize| {
            self.image.bytes.get(self.image.find_symbol(&format!("{}_{suffix}", kernel.name))? + offset).copied()
        };
        // In the kernel environment, the mode follows two one-byte flags.
        let execution_mode = read_byte("exec_mode", 0).or_else(|| read_byte("kernel_environment", 2)).unwrap_or(0);
        launch.format_trace(kernel, execution_mode, trip_count).map_err(|error| error.with_function(&kernel.name))
    }

    /// Returns the kernel that `launch` names, after validating the launch's dimensions for it.
    fn find_kernel(&self, launch: &Launch) -> Result<&Kernel> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name == launch.kernel).ok_or_else(|| {
            let names: Vec<_> = self.kernels.iter().map(|kernel| &kernel.name).collect();
            let suggestion = crate::spelling::format_suggestion(&launch.kernel, names.iter().map(|name| name.as_str()));
            Error::invalid(format!("there is no kernel {:?}{suggestion}; the code object has {names:?}", launch.kernel))
        })?;
        launch.check_dimensions(kernel).map_err(|error| error.with_function(&kernel.name))?;
        Ok(kernel)
    }

    /// Reads the kernel descriptor, which also gives the wave size, and maps every region except the caller's buffers.
    fn prepare_dispatch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Argument],
        data: Vec<u8>,
        initial_fill: &mut UninitializedFill,
    ) -> Result<(Dispatch, Memory)> {
        let descriptor_bytes = self
            .image
            .find_symbol(&kernel.symbol)
            .and_then(|offset| Some((offset, self.image.bytes[offset..].first_chunk()?)));
        let (offset, bytes) = descriptor_bytes.ok_or_else(|| {
            Error::invalid(format!("no descriptor {:?}; code object version 3 or later is needed", kernel.symbol))
        })?;
        let descriptor = Descriptor::from_bytes(bytes);
        let target = self.target.with_wave_size(if descriptor.is_wave32 { 32 } else { 64 }).map_err(Error::invalid)?;
        let segment = arguments::build_kernarg_segment(
            &target,
            kernel,
            descriptor.group_segment_fixed_size,
            launch,
            arguments,
            initial_fill,
        )?;
        let dispatch = Dispatch::new(target, descriptor, IMAGE_BASE + offset as u64, launch, &segment)?;

        let mut memory = Memory::new(target.wave_size());
        let image = Region::new_read_only("the code object", IMAGE_BASE, data);
        memory.map_region(Region { writable: compute_region_span(&self.image, |region| region.writable), ..image });
        memory.map_region(Region::new_writable("LDS".into(), LDS_BASE, vec![0; segment.lds_bytes as usize]));
        memory.map_region(Region::new_read_only("the argument segment", KERNARG_ADDRESS, segment.bytes));
        memory.map_region(Region::new_read_only("the dispatch packet", PACKET_ADDRESS, dispatch.build_packet(launch)));
        memory.map_region(Region::new_read_only("the queue", QUEUE_ADDRESS, Dispatch::build_queue()));
        Ok((dispatch, memory))
    }
}

/// Returns the smallest range of offsets that contains every region of `image` that satisfies `predicate`.
fn compute_region_span(image: &Image, predicate: fn(&elf::Region) -> bool) -> Range<usize> {
    let ranges = image.regions.iter().filter(|region| predicate(region)).map(|region| region.range.clone());
    ranges.reduce(|span, next| span.start.min(next.start)..span.end.max(next.end)).unwrap_or(0..0)
}
