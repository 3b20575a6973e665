//! Physical registers.

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Bank {
    /// Scalar registers: one value for the whole wave.
    Sgpr,
    /// Vector registers: one value for each lane.
    Vgpr,
    /// The matrix cores' accumulation registers: one value for each lane.
    Agpr,
}

impl Bank {
    pub(crate) const ALL: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

    pub(crate) fn name(self) -> &'static str {
        ["SGPR", "VGPR", "AGPR"][self as usize]
    }
}

/// One dword register, or the first of a tuple whose width the opcode gives.
///
/// The numbering is the same on every GPU; the encoder maps it to each generation's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u16);

impl Reg {
    pub const FLAT_SCRATCH: Reg = Reg(104);
    pub const VCC: Reg = Reg(106);
    pub const XNACK_MASK: Reg = Reg(108);
    pub const M0: Reg = Reg(124);
    pub const EXEC: Reg = Reg(126);
    /// Read as 64 bits, with the aperture in the high half.
    pub const SHARED_BASE: Reg = Reg(235);
    /// Read as 64 bits, with the aperture in the high half.
    pub const PRIVATE_BASE: Reg = Reg(237);
    pub const SCC: Reg = Reg(253);
    /// One more than the highest [`Reg::index`].
    pub const COUNT: usize = 768;

    pub const fn new(bank: Bank, number: u16) -> Reg {
        Reg(bank as u16 * 256 + number)
    }

    pub const fn sgpr(number: u16) -> Reg {
        Reg::new(Bank::Sgpr, number)
    }

    pub const fn vgpr(number: u16) -> Reg {
        Reg::new(Bank::Vgpr, number)
    }

    pub const fn agpr(number: u16) -> Reg {
        Reg::new(Bank::Agpr, number)
    }

    /// The special registers count as scalar.
    pub const fn bank(self) -> Bank {
        match self.0 >> 8 {
            0 => Bank::Sgpr,
            1 => Bank::Vgpr,
            _ => Bank::Agpr,
        }
    }

    /// The register's number within its bank.
    pub const fn number(self) -> u16 {
        self.0 & 255
    }

    /// A dense index over all banks.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether this is not a numbered register, but one such as VCC, EXEC or M0.
    pub const fn is_special(self) -> bool {
        self.0 >= Reg::FLAT_SCRATCH.0 && self.0 < 256
    }

    /// Returns the register at offset `dwords` in the tuple that starts at `self`.
    pub const fn offset_by(self, dwords: u16) -> Reg {
        Reg(self.0 + dwords)
    }
}
