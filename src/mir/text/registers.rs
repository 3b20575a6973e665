//! Physical registers as LLVM's MIR names them.

use std::fmt;

use crate::target::{Bank, Reg, RegRange};

/// The name of a range of consecutive registers: `$sgpr4_sgpr5`, `$vcc`.
pub struct RegName(pub RegRange);

const BANK_NAMES: [(Bank, &str); 3] = [(Bank::Sgpr, "sgpr"), (Bank::Vgpr, "vgpr"), (Bank::Agpr, "agpr")];

/// Special register pairs. The names of their halves end in `_lo` and `_hi`.
const PAIR_NAMES: [(Reg, &str); 4] =
    [(Reg::FLAT_SCRATCH, "flat_scr"), (Reg::VCC, "vcc"), (Reg::XNACK_MASK, "xnack_mask"), (Reg::EXEC, "exec")];

/// Special registers that have the same name at any width.
const SINGLE_NAMES: [(Reg, &str); 4] = [
    (Reg::M0, "m0"),
    (Reg::SCC, "scc"),
    (Reg::SHARED_BASE, "src_shared_base"),
    (Reg::PRIVATE_BASE, "src_private_base"),
];

pub fn get_bank_name(bank: Bank) -> &'static str {
    BANK_NAMES[bank as usize].1
}

pub fn parse_bank(text: &str) -> Option<Bank> {
    BANK_NAMES.iter().find(|(_, name)| *name == text).map(|(bank, _)| *bank)
}

pub fn parse_range(text: &str) -> Option<RegRange> {
    let create_range = |first| RegRange { first, width: 1 };
    let text = text.strip_prefix('$')?;
    if let Some(&(reg, _)) = SINGLE_NAMES.iter().find(|(_, name)| *name == text) {
        return Some(create_range(reg));
    }
    if let Some((reg, half)) = PAIR_NAMES.iter().find_map(|&(reg, name)| Some((reg, text.strip_prefix(name)?))) {
        return match half {
            "" => Some(RegRange { first: reg, width: 2 }),
            "_lo" => Some(create_range(reg)),
            "_hi" => Some(create_range(reg.offset_by(1))),
            _ => None,
        };
    }
    let mut parts = text.split('_').map(|part| {
        let (bank, number) = part.split_at_checked(4)?;
        Some(Reg::new(parse_bank(bank)?, number.parse::<u8>().ok()?.into())).filter(|reg| !reg.is_special())
    });
    let start = create_range(parts.next()??);
    parts.try_fold(start, |range, part| {
        let is_consecutive = part? == range.first.offset_by(range.width) && part?.bank() == range.first.bank();
        is_consecutive.then_some(RegRange { width: range.width + 1, ..range })
    })
}

impl RegName {
    pub fn new(first: Reg, width: u16) -> Self {
        RegName(RegRange { first, width })
    }
}

impl fmt::Display for RegName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let RegRange { first, width } = self.0;
        if let Some((_, name)) = SINGLE_NAMES.iter().find(|(reg, _)| *reg == first) {
            return write!(f, "${name}");
        }
        match PAIR_NAMES.iter().find(|(reg, _)| [*reg, reg.offset_by(1)].contains(&first)) {
            Some((reg, name)) if *reg != first => write!(f, "${name}_hi"),
            Some((_, name)) if width == 1 => write!(f, "${name}_lo"),
            Some((_, name)) => write!(f, "${name}"),
            None => (0..width.max(1)).try_for_each(|offset| {
                let separator = if offset == 0 { '$' } else { '_' };
                write!(f, "{separator}{}{}", get_bank_name(first.bank()), first.number() + offset)
            }),
        }
    }
}
