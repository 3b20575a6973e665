//! The parameters of a launch, and their validation.

use super::approximate::Approximation;

use crate::error::{Error, Result};
use crate::metadata::Kernel;
use crate::target::Subtarget;

/// An explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// Bytes that are passed by value.
    Value(Vec<u8>),
    /// Global memory, whose address is passed. A run updates the bytes.
    Buffer(Vec<u8>),
    /// The size in bytes of an LDS allocation, whose address is passed.
    Lds(u32),
}

/// One run of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The number of groups in each dimension.
    pub groups: [u32; 3],
    /// The work-items of a group in each dimension.
    pub group_size: [u32; 3],
    /// The number of grid dimensions that the kernel reads, from 1 to 3.
    pub dimensions: u8,
    /// Bytes of LDS that follow the kernel's own variables.
    pub dynamic_lds: u32,
    /// Bytes of stack per lane beyond the fixed size, if the kernel has `.uses_dynamic_stack`.
    pub dynamic_stack: u32,
    /// The minimum bytes of stack for each lane of such a kernel, the fixed size included.
    pub min_stack: u32,
    /// The maximum number of executed instructions, summed over all waves.
    pub max_steps: u64,
    /// Seeds the contents of uninitialized registers, LDS and scratch.
    pub seed: u64,
    /// Selects the results of the approximate instructions.
    pub approximation: Approximation,
}

impl Launch {
    /// The default of [`Launch::max_steps`].
    pub const DEFAULT_MAX_STEPS: u64 = 250_000_000;
    /// The default of [`Launch::min_stack`]: what libomptarget gives a kernel that uses a dynamic stack.
    pub const DEFAULT_DYNAMIC_STACK: u32 = 16 << 10;
    /// The maximum number of waves in a grid.
    pub const MAX_WAVES: u64 = 1 << 22;
    /// The maximum total size of the buffers in bytes.
    pub const MAX_BUFFER_BYTES: u64 = 1 << 31;

    /// A launch with no dynamic LDS, in as many dimensions as the sizes use.
    pub fn new(kernel: impl Into<String>, groups: [u32; 3], group_size: [u32; 3]) -> Launch {
        let last_used_axis = (0..3).rfind(|&axis| groups[axis] > 1 || group_size[axis] > 1);
        Launch {
            kernel: kernel.into(),
            groups,
            group_size,
            dimensions: last_used_axis.unwrap_or(0) as u8 + 1,
            dynamic_lds: 0,
            dynamic_stack: 0,
            min_stack: Launch::DEFAULT_DYNAMIC_STACK,
            max_steps: Launch::DEFAULT_MAX_STEPS,
            seed: 0,
            approximation: Approximation::default(),
        }
    }

    pub(super) fn count_groups(&self) -> u128 {
        self.groups.map(u128::from).iter().product()
    }

    pub(super) fn count_items_in_group(&self) -> u128 {
        self.group_size.map(u128::from).iter().product()
    }

    /// Checks the size of a grid whose work-groups have `waves_per_group` waves against [`Launch::MAX_WAVES`].
    pub(super) fn check_wave_count(&self, waves_per_group: u32) -> Result<()> {
        let group_count = self.count_groups();
        if group_count * u128::from(waves_per_group) > Launch::MAX_WAVES.into() {
            let message = format!("a grid of {group_count} groups is beyond the limit of {} waves", Launch::MAX_WAVES);
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    pub(super) fn check_dimensions(&self, kernel: &Kernel) -> Result<()> {
        let (item_count, max_group_size) =
            (self.count_items_in_group(), kernel.max_flat_workgroup_size.min(Subtarget::MAX_GROUP_SIZE));
        let max_group_counts = [kernel.max_num_workgroups_x, kernel.max_num_workgroups_y, kernel.max_num_workgroups_z];
        let exceeded_max_count = (0..3).find_map(|axis| {
            max_group_counts[axis].filter(|&max_count| max_count != 0 && self.groups[axis] > max_count)
        });
        let message = if item_count == 0 || self.count_groups() == 0 {
            "the number of groups and their size must be at least 1 in each dimension".to_owned()
        } else if !(1..=3).contains(&self.dimensions) {
            format!("a grid has 1 to 3 dimensions, not {}", self.dimensions)
        } else if item_count > max_group_size.into() {
            format!("a group of {item_count} work-items is larger than the kernel's maximum of {max_group_size}")
        } else if let Some(required) = kernel.reqd_workgroup_size.as_ref().filter(|size| **size != self.group_size) {
            format!("the kernel requires a group size of {required:?}, not {:?}", self.group_size)
        } else if let Some(max_count) = exceeded_max_count {
            format!("a grid of {:?} groups is beyond the kernel's maximum of {max_count}", self.groups)
        } else {
            return Ok(());
        };
        Err(Error::invalid(message))
    }

    /// Formats the line that libomptarget prints for this launch.
    pub(super) fn format_trace(&self, kernel: &Kernel, execution_mode: u8, trip_count: u64) -> Result<String> {
        let require_field =
            |count: Option<u32>, key| count.ok_or_else(|| Error::invalid(format!("the note lacks {key}")));
        let sgpr_spills = require_field(kernel.sgpr_spill_count, ".sgpr_spill_count")?;
        let vgpr_spills = require_field(kernel.vgpr_spill_count, ".vgpr_spill_count")?;
        let Kernel { max_flat_workgroup_size, group_segment_fixed_size, sgpr_count, vgpr_count, name, .. } = kernel;
        let argument_count = super::arguments::iter_explicit_arguments(kernel).count();
        let dimensions_text = format!("({:4}X{:4})", self.count_groups(), self.count_items_in_group());
        Ok(format!(
            "DEVID: 0 SGN:{execution_mode} ConstWGSize:{max_flat_workgroup_size:<4} args:{argument_count:2} \
             teamsXthrds:{dimensions_text} reqd:{dimensions_text} lds_usage:{group_segment_fixed_size}B \
             sgpr_count:{sgpr_count} vgpr_count:{vgpr_count} sgpr_spill_count:{sgpr_spills} \
             vgpr_spill_count:{vgpr_spills} tripcount:{trip_count} n:{name}"
        ))
    }
}
