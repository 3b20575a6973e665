//! [`Subtarget`], and its representations as a target id and as ELF flags.

use std::fmt;

use super::generation::{Generation, PROCESSORS, Processor};
use super::{Features, Format, LaneMask, OpInfo, Opcode, table};

const MACHINE_MASK: u32 = 0xff;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;

/// The XNACK or SRAMECC mode that code is compiled for. The discriminants are the values of the ELF header's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetIdSetting {
    Unsupported,
    /// The code runs in either mode.
    Any,
    Off,
    On,
}

impl TargetIdSetting {
    fn from_field(bits: u32) -> TargetIdSetting {
        [Self::Unsupported, Self::Any, Self::Off, Self::On][bits as usize & 3]
    }

    pub fn may_be_on(self) -> bool {
        matches!(self, Self::Any | Self::On)
    }

    /// Sets the mode, unless the processor lacks the feature.
    fn request_mode(&mut self, mode: TargetIdSetting) {
        if *self != Self::Unsupported && mode != Self::Unsupported {
            *self = mode;
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error(
        "unsupported GPU '{}'{}; the supported ones are {}",
        .0.escape_debug(), suggest_gpu(.0), list_supported_gpus()
    )]
    UnknownName(String),
    #[error("the target id '{}' may end only in :xnack+, :xnack-, :sramecc+ or :sramecc-", .0.escape_debug())]
    MalformedId(String),
    #[error("unsupported GPU {0:#x} in the ELF header; the supported ones are {list}", list = list_supported_gpus())]
    UnknownMachine(u32),
    #[error("{gpu} does not support a wave size of {wave_size}")]
    UnsupportedWaveSize { gpu: &'static str, wave_size: u32 },
}

fn suggest_gpu(name: &str) -> String {
    crate::spelling::format_suggestion(name, Subtarget::iter_all().map(|target| target.name()))
}

fn list_supported_gpus() -> String {
    Vec::from_iter(Subtarget::iter_all().map(|target| target.name())).join(", ")
}

/// A function's view of the GPU: a processor, a wave size, and the modes that the code is compiled for.
///
/// Passes query its features and parameters, which `generation.rs` lists. It prints as a target id: `gfx90a:xnack-`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Subtarget {
    processor: &'static Processor,
    /// An index into [`Generation::lane_masks`], which selects the wave size.
    lane_mask_index: u8,
    xnack: TargetIdSetting,
    sramecc: TargetIdSetting,
    uses_calling_convention: bool,
}

impl Subtarget {
    pub const TRIPLE: &'static str = "amdgcn-amd-amdhsa";

    /// The maximum number of work-items in a work-group.
    pub const MAX_GROUP_SIZE: u32 = 1024;
    /// The width of each work-item id where the three share one VGPR.
    pub const PACKED_ID_BITS: u32 = 10;

    /// Iterates over the supported processors, with the default wave size and unspecified modes.
    pub fn iter_all() -> impl Iterator<Item = Subtarget> {
        PROCESSORS.iter().map(|processor| {
            let [xnack, sramecc] = [Features::SUPPORTS_XNACK, Features::SUPPORTS_SRAMECC].map(|feature| {
                let is_supported = processor.generation.features.contains(feature);
                if is_supported { TargetIdSetting::Any } else { TargetIdSetting::Unsupported }
            });
            Subtarget { processor, lane_mask_index: 0, xnack, sramecc, uses_calling_convention: false }
        })
    }

    /// `gpu` is a processor name or a target id (`gfx90a:xnack-`), and `features` a feature string (`+sramecc,-xnack`).
    ///
    /// The processor determines every feature but those two, so the others in `features` are ignored.
    pub fn new(gpu: &str, features: &str) -> Result<Subtarget, TargetError> {
        let create_malformed_id_error = || TargetError::MalformedId(gpu.to_owned());
        let mut components = gpu.split(':');
        let name = components.next().unwrap_or_default();
        let target = Subtarget::iter_all().find(|target| target.name() == name);
        let mut target = target.ok_or_else(|| TargetError::UnknownName(name.to_owned()))?;
        for component in components {
            let (feature, sign) =
                component.split_at_checked(component.len().saturating_sub(1)).ok_or_else(create_malformed_id_error)?;
            target.request_feature(feature, sign).ok_or_else(create_malformed_id_error)?;
        }
        for (sign, feature) in features.split(',').filter_map(|entry| entry.trim().split_at_checked(1)) {
            target.request_feature(feature, sign);
        }
        Ok(target)
    }

    /// Returns `None` if `feature` or `sign` is not valid in a target id.
    fn request_feature(&mut self, feature: &str, sign: &str) -> Option<()> {
        let mode = match sign {
            "+" => TargetIdSetting::On,
            "-" => TargetIdSetting::Off,
            _ => return None,
        };
        match feature {
            "xnack" => self.xnack.request_mode(mode),
            "sramecc" => self.sramecc.request_mode(mode),
            _ => return None,
        }
        Some(())
    }

    /// Decodes the `e_flags` of a code object of version 4 or later.
    pub fn from_elf_flags(flags: u32) -> Result<Subtarget, TargetError> {
        let machine = flags & MACHINE_MASK;
        let target = Subtarget::iter_all().find(|target| target.processor.machine == machine);
        let mut target = target.ok_or(TargetError::UnknownMachine(machine))?;
        target.xnack.request_mode(TargetIdSetting::from_field(flags >> XNACK_SHIFT));
        target.sramecc.request_mode(TargetIdSetting::from_field(flags >> SRAMECC_SHIFT));
        Ok(target)
    }

    pub fn to_elf_flags(self) -> u32 {
        self.processor.machine | (self.xnack as u32) << XNACK_SHIFT | (self.sramecc as u32) << SRAMECC_SHIFT
    }

    /// The processor's name, such as `gfx900`.
    pub fn name(&self) -> &'static str {
        self.processor.name
    }

    /// Returns the target id with the triple, as in `.amdgcn_target` and the metadata.
    pub fn format_target_id(&self) -> String {
        format!("{}--{self}", Subtarget::TRIPLE)
    }

    /// Returns the processor's index in [`PROCESSORS`].
    pub(super) fn find_processor_index(&self) -> usize {
        PROCESSORS.iter().take_while(|&processor| processor != self.processor).count()
    }

    pub(super) fn generation(&self) -> &'static Generation {
        &self.processor.generation
    }

    /// Whether the processor has all of `features`.
    pub fn has_features(&self, features: Features) -> bool {
        self.generation().features.contains(features)
    }

    /// Whether the feature string `features` enables threadgroup split mode, on a GPU that has it.
    pub fn is_tgsplit_requested(&self, features: &str) -> bool {
        let last_setting = features.rsplit(',').map(str::trim).find(|name| matches!(*name, "+tgsplit" | "-tgsplit"));
        self.has_features(Features::TGSPLIT) && last_setting == Some("+tgsplit")
    }

    /// Whether the trap handler takes the queue pointer in `s[0:1]`. From gfx9 it finds the queue by its doorbell.
    pub fn trap_needs_queue_pointer(&self) -> bool {
        !self.has_features(Features::DOORBELL_ID)
    }

    pub fn with_wave_size(self, wave_size: u32) -> Result<Subtarget, TargetError> {
        match self.generation().lane_masks.iter().position(|mask| mask.wave_size() == wave_size) {
            Some(index) => Ok(Subtarget { lane_mask_index: index as u8, ..self }),
            None => Err(TargetError::UnsupportedWaveSize { gpu: self.name(), wave_size }),
        }
    }

    pub fn lane_mask(&self) -> &'static LaneMask {
        &self.generation().lane_masks[usize::from(self.lane_mask_index)]
    }

    /// The number of lanes in a wave.
    pub fn wave_size(&self) -> u32 {
        self.lane_mask().wave_size()
    }

    /// Returns the subtarget of a function whose stack follows the calling convention.
    pub fn with_calling_convention(self) -> Subtarget {
        Subtarget { uses_calling_convention: true, ..self }
    }

    /// Whether private memory is accessed with buffer instructions. The calling convention does not require a caller to
    /// initialize FLAT_SCRATCH, so under it `scratch_*` instructions are usable only if the hardware does so.
    pub fn has_buffer_scratch(&self) -> bool {
        let feature =
            if self.uses_calling_convention { Features::ARCHITECTED_SCRATCH } else { Features::SCRATCH_INSTS };
        !self.has_features(feature)
    }

    /// Returns the factor that converts a per-lane byte offset into the value of a scalar scratch offset register.
    pub fn get_stack_scale(&self) -> u32 {
        if self.has_buffer_scratch() { self.wave_size() } else { 1 }
    }

    /// Returns the maximum bytes of scratch memory per lane.
    pub fn get_max_scratch_per_lane(&self) -> u32 {
        self.generation().max_scratch_per_wave / self.wave_size()
    }

    pub fn xnack(&self) -> TargetIdSetting {
        self.xnack
    }

    /// If SRAMECC may be on, a `d16` load may clear the half of the register that it does not load.
    pub fn sramecc(&self) -> TargetIdSetting {
        self.sramecc
    }

    /// Whether the processor has `op`. Every processor has the pseudo-instructions.
    pub fn has_opcode(&self, op: Opcode) -> bool {
        self.get_opcode_number(op).is_some() || op.format() == Format::Pseudo
    }

    pub(super) fn get_opcode_number(&self, op: Opcode) -> Option<u16> {
        let info = op.info();
        let number = info.numbers[self.encoding() as usize];
        (number != OpInfo::ABSENT && self.has_features(info.required_features)).then_some(number)
    }

    /// Returns the mnemonic of `op` in this processor's assembly language.
    pub fn get_mnemonic(&self, op: Opcode) -> &'static str {
        table::get_mnemonic(op, self.encoding())
    }

    /// Returns the number of four-cycle passes that `op` takes if it is an MFMA, and 0 otherwise.
    pub fn get_mfma_passes(&self, op: Opcode) -> u8 {
        op.info().passes[usize::from(self.has_features(Features::XDL_PIPELINE))]
    }
}

impl fmt::Display for Subtarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        for (feature, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                TargetIdSetting::On => write!(f, ":{feature}+")?,
                TargetIdSetting::Off => write!(f, ":{feature}-")?,
                TargetIdSetting::Any | TargetIdSetting::Unsupported => {}
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Subtarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_appear_in_the_target_id_and_the_elf_flags() {
        let target = Subtarget::new("gfx90a", "+wavefrontsize64, -xnack,+sramecc").unwrap();
        assert_eq!(target.format_target_id(), "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
        assert_eq!(target.to_elf_flags(), 0xe3f);
        assert_eq!(Subtarget::from_elf_flags(0xe3f), Ok(target));
        assert_eq!(Subtarget::new("gfx90a:sramecc+:xnack-", ""), Ok(target));
    }

    #[test]
    fn an_unsupported_mode_is_ignored() {
        assert_eq!(Subtarget::new("gfx803", "+xnack").unwrap().to_elf_flags(), 0x2a);
    }

    #[test]
    fn errors_list_the_valid_values() {
        for gpu in ["gfx1030", "gfx802", ""] {
            assert!(Subtarget::new(gpu, "").unwrap_err().to_string().contains("gfx908, gfx909, gfx90a"), "{gpu}");
        }
        for id in ["gfx900:", "gfx900:fast+", "gfx900:é"] {
            assert!(Subtarget::new(id, "").unwrap_err().to_string().contains(":xnack+, :xnack-"), "{id}");
        }
    }
}
