//! The registers of one wave.

use super::bits::make_low_mask;
use super::uninitialized::UninitializedFill;
use crate::target::{Bank, Operand, Reg};

/// The capacity of a [`Row`]. It is a constant so that loops over lanes are vectorized; EXEC masks out the elements
/// beyond [`Wave::size`].
pub const MAX_WAVE_SIZE: usize = u64::BITS as usize;

/// One dword of every lane.
pub type Row = [u32; MAX_WAVE_SIZE];

/// Iterates over the indices of the set bits of `mask` in ascending order.
#[inline]
pub fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_WAVE_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Replaces a shift by the lane index, which the host's baseline vector instructions lack.
const LANE_BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// Sets `row` to all ones in the lanes of `mask`, and to zero in the others.
pub fn expand_mask(mask: u64, row: &mut Row) {
    for (half, lanes) in [mask as u32, (mask >> 32) as u32].into_iter().zip(row.as_chunks_mut::<32>().0) {
        for (lane, bit) in lanes.iter_mut().zip(&LANE_BITS) {
            *lane = if half & bit == 0 { 0 } else { u32::MAX };
        }
    }
}

/// Returns the mask of the lanes of `row` that hold 1. Every lane must hold 0 or 1.
pub fn pack_mask(row: &Row) -> u64 {
    let mut halves = [0; 2];
    for (half, lanes) in halves.iter_mut().zip(row.as_chunks::<32>().0) {
        for (lane, bit) in lanes.iter().zip(&LANE_BITS) {
            *half |= lane.wrapping_neg() & bit;
        }
    }
    u64::from(halves[0]) | u64::from(halves[1]) << 32
}

/// Copies the lanes of `mask` from `source` to `destination`.
#[inline]
pub fn copy_masked_lanes(destination: &mut Row, source: &Row, mask: u64) {
    if mask == u64::MAX {
        *destination = *source;
    } else {
        iter_set_bits(mask).for_each(|lane| destination[lane] = source[lane]);
    }
}

/// The MODE register.
#[derive(Clone, Copy, Hash)]
pub struct Mode(pub u32);

impl Mode {
    pub const ROUNDING: u32 = 0xf;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const GPR_INDEXING: u32 = 1 << 27;

    pub fn has_bits(self, bits: u32) -> bool {
        self.0 & bits != 0
    }

    /// Returns whether denormal sources, and whether denormal results, of width `bits` are flushed to zero.
    pub fn get_flush_modes(self, bits: u32) -> (bool, bool) {
        let field = self.0 >> if bits == 32 { 4 } else { 6 };
        (field & 1 == 0, field & 2 == 0)
    }
}

/// The number of registers of each bank that the descriptor allocates to a wave.
#[derive(Clone, Copy)]
pub struct RegisterCounts {
    pub sgprs: u16,
    pub vgprs: u16,
    pub agprs: u16,
}

#[derive(Hash)]
pub struct Wave {
    pub pc: u64,
    pub mode: Mode,
    /// The number of lanes.
    pub size: usize,
    all_lanes: u64,
    /// Indexed by [`Reg::index`], and includes the special registers.
    scalar: [u32; 256],
    /// The VGPRs, then the AGPRs. Every operand is checked against their counts when it is decoded.
    rows: Vec<Row>,
    vgpr_count: usize,
}

impl Wave {
    pub fn new(size: u32, counts: RegisterCounts, mode: Mode, pc: u64, initial_fill: &mut UninitializedFill) -> Self {
        let rows = vec![[0; MAX_WAVE_SIZE]; usize::from(counts.vgprs + counts.agprs)];
        let mut wave = Wave {
            pc,
            mode,
            size: size as usize,
            all_lanes: make_low_mask(size),
            scalar: [0; 256],
            rows,
            vgpr_count: counts.vgprs.into(),
        };
        initial_fill.fill_dwords(&mut wave.scalar);
        initial_fill.fill_dwords(wave.rows.as_flattened_mut());
        wave.scalar[Reg::SCC.index()] &= 1;
        // Where M0 bounds LDS, its low bits are the limit. Clearing them makes code that does not set M0 fault.
        wave.scalar[Reg::M0.index()] &= !0x1_ffff;
        wave
    }

    #[inline]
    pub fn get_scalar(&self, reg: Reg) -> u32 {
        self.scalar[reg.index() % 256]
    }

    #[inline]
    pub fn set_scalar(&mut self, reg: Reg, value: u32) {
        self.scalar[reg.index() % 256] = value;
    }

    #[inline]
    pub fn get_pair(&self, reg: Reg) -> u64 {
        u64::from(self.get_scalar(reg)) | u64::from(self.get_scalar(reg.offset_by(1))) << 32
    }

    #[inline]
    pub fn set_pair(&mut self, reg: Reg, value: u64) {
        self.set_scalar(reg, value as u32);
        self.set_scalar(reg.offset_by(1), (value >> 32) as u32);
    }

    #[inline]
    pub fn get_exec(&self) -> u64 {
        self.get_pair(Reg::EXEC) & self.all_lanes
    }

    /// Reads an operand that is a lane mask.
    #[inline]
    pub fn get_mask(&self, operand: Operand) -> u64 {
        self.get_uniform(operand, 2) & self.all_lanes
    }

    /// Writes an operand that is a lane mask, which has one bit per lane.
    #[inline]
    pub fn set_mask(&mut self, operand: Operand, mask: u64) {
        self.set_uniform(operand, (self.size / 32) as u8, mask);
    }

    pub fn get_scc(&self) -> bool {
        self.get_scalar(Reg::SCC) != 0
    }

    /// Reads a scalar register of `dwords` dwords (one or two), or a constant. An absent operand is 0.
    #[inline]
    pub fn get_uniform(&self, operand: Operand, dwords: u8) -> u64 {
        match operand {
            Operand::Reg(reg) if dwords > 1 && reg != Reg::SCC => self.get_pair(reg),
            Operand::Reg(reg) => self.get_scalar(reg).into(),
            Operand::Imm(bits) => bits,
            _ => 0,
        }
    }

    #[inline]
    pub fn set_uniform(&mut self, operand: Operand, dwords: u8, value: u64) {
        match operand {
            Operand::Reg(reg) if dwords > 1 => self.set_pair(reg, value),
            Operand::Reg(reg) => self.set_scalar(reg, value as u32),
            _ => {}
        }
    }

    fn get_row_index(&self, reg: Reg) -> usize {
        usize::from(reg.number()) + if reg.bank() == Bank::Agpr { self.vgpr_count } else { 0 }
    }

    #[inline]
    pub fn get_row(&self, reg: Reg) -> &Row {
        &self.rows[self.get_row_index(reg)]
    }

    pub fn get_row_mut(&mut self, reg: Reg) -> &mut Row {
        &mut self.get_rows_mut(reg, 1)[0]
    }

    #[inline]
    pub fn get_rows_mut(&mut self, first: Reg, count: usize) -> &mut [Row] {
        let index = self.get_row_index(first);
        &mut self.rows[index..][..count]
    }

    /// Reads dword `dword` of `operand` for every lane. A scalar operand is broadcast.
    #[inline]
    pub fn read_row(&self, operand: Operand, dword: u16, destination: &mut Row) {
        match operand {
            Operand::Reg(reg) if reg.bank() != Bank::Sgpr => *destination = *self.get_row(reg.offset_by(dword)),
            Operand::Reg(reg) => destination.fill(self.get_scalar(reg.offset_by(dword))),
            _ => destination.fill(self.get_uniform(operand, 2).unbounded_shr(32 * u32::from(dword)) as u32),
        }
    }

    pub fn get_operand_row(&self, operand: Operand) -> Row {
        let mut row = [0; MAX_WAVE_SIZE];
        self.read_row(operand, 0, &mut row);
        row
    }

    /// Writes the lanes of `mask` of a vector result, if `operand` is a register.
    pub fn write_rows(&mut self, operand: Operand, rows: &[Row], mask: u64) {
        if let Operand::Reg(first) = operand {
            self.get_rows_mut(first, rows.len())
                .iter_mut()
                .zip(rows)
                .for_each(|(destination, source)| copy_masked_lanes(destination, source, mask));
        }
    }

    /// Writes the active lanes.
    pub fn write_row(&mut self, operand: Operand, row: &Row) {
        self.write_rows(operand, std::slice::from_ref(row), self.get_exec());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_mask_has_one_bit_per_lane() {
        for (size, expected_exec, expected_high) in [(32, 0xffff_ffff, 7), (64, u64::MAX, u32::MAX)] {
            let counts = RegisterCounts { sgprs: 8, vgprs: 4, agprs: 0 };
            let mut wave = Wave::new(size, counts, Mode(0), 0, &mut UninitializedFill::new(0));
            wave.set_pair(Reg::EXEC, 7 << 32);
            wave.set_mask(Reg::EXEC.into(), u64::MAX);
            assert_eq!((wave.get_exec(), wave.get_scalar(Reg::EXEC.offset_by(1))), (expected_exec, expected_high));
        }
    }
}
