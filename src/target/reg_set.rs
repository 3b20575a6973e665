//! Bit sets of physical registers.

use std::fmt::Debug;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Range, Sub, SubAssign};

use super::{Bank, Reg, RegRange};

const WORD_BITS: usize = u64::BITS as usize;
const WORDS_PER_BANK: usize = Reg::COUNT / Bank::ALL.len() / WORD_BITS;

/// An element of a [`RegSet`]: a [`Reg`] of any bank, or the `usize` number of a register within one bank.
pub trait RegSetElement: Copy {
    /// The storage of a set, with one bit per possible element.
    type Words: Copy + Debug + Default + Eq + AsRef<[u64]> + AsMut<[u64]>;

    fn to_bit_index(self) -> usize;
    fn from_bit_index(index: usize) -> Self;
}

impl RegSetElement for Reg {
    type Words = [u64; Reg::COUNT / WORD_BITS];

    fn to_bit_index(self) -> usize {
        self.index()
    }

    fn from_bit_index(index: usize) -> Reg {
        Reg::sgpr(0).offset_by(index as u16)
    }
}

impl RegSetElement for usize {
    type Words = [u64; WORDS_PER_BANK];

    fn to_bit_index(self) -> usize {
        self
    }

    fn from_bit_index(index: usize) -> usize {
        index
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegSet<R: RegSetElement = Reg>(R::Words);

/// The [`RegSet`] of register numbers within one bank, which has a third of the words.
pub type BankSet = RegSet<usize>;

impl<R: RegSetElement> Default for RegSet<R> {
    fn default() -> Self {
        RegSet(R::Words::default())
    }
}

impl<R: RegSetElement> RegSet<R> {
    pub fn insert(&mut self, element: R) {
        let index = element.to_bit_index();
        self.0.as_mut()[index / WORD_BITS] |= 1 << (index % WORD_BITS);
    }

    pub fn remove(&mut self, element: R) {
        let index = element.to_bit_index();
        self.0.as_mut()[index / WORD_BITS] &= !(1 << (index % WORD_BITS));
    }

    pub fn contains(&self, element: R) -> bool {
        let index = element.to_bit_index();
        self.0.as_ref().get(index / WORD_BITS).is_some_and(|word| word >> (index % WORD_BITS) & 1 != 0)
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0 == R::Words::default()
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        (*self & *other).is_empty()
    }

    /// Iterates in ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = R> {
        let mut word_index = 0;
        std::iter::from_fn(move || {
            let words = self.0.as_mut();
            while *words.get(word_index)? == 0 {
                word_index += 1;
            }
            let bit = words[word_index].trailing_zeros() as usize;
            words[word_index] &= words[word_index] - 1;
            Some(R::from_bit_index(WORD_BITS * word_index + bit))
        })
    }
}

impl<R: RegSetElement> FromIterator<R> for RegSet<R> {
    fn from_iter<I: IntoIterator<Item = R>>(elements: I) -> Self {
        let mut set = Self::default();
        elements.into_iter().for_each(|element| set.insert(element));
        set
    }
}

macro_rules! define_set_operators {
    ($($operator:ident $method:ident, $assignment:ident $assignment_method:ident, $combine:expr;)*) => {$(
        impl<R: RegSetElement> $assignment<&RegSet<R>> for RegSet<R> {
            #[inline]
            fn $assignment_method(&mut self, other: &Self) {
                let combine: fn(u64, u64) -> u64 = $combine;
                for (word, &other_word) in self.0.as_mut().iter_mut().zip(other.0.as_ref()) {
                    *word = combine(*word, other_word);
                }
            }
        }

        impl<R: RegSetElement> $operator for RegSet<R> {
            type Output = Self;

            #[inline]
            fn $method(mut self, other: Self) -> Self {
                self.$assignment_method(&other);
                self
            }
        }
    )*};
}

define_set_operators! {
    BitOr bitor, BitOrAssign bitor_assign, |left, right| left | right;
    BitAnd bitand, BitAndAssign bitand_assign, |left, right| left & right;
    Sub sub, SubAssign sub_assign, |left, right| left & !right;
}

/// Returns the index and the bit mask of each word that `range` covers. `range.width` must not exceed `WORD_BITS`.
fn iter_word_masks(range: RegRange) -> impl Iterator<Item = (usize, u64)> {
    let (word_index, bit) = (range.first.index() / WORD_BITS, range.first.index() % WORD_BITS);
    let mask = ((1_u128 << range.width) - 1) << bit;
    let masks = [(word_index, mask as u64), (word_index + 1, (mask >> WORD_BITS) as u64)];
    masks.into_iter().filter(|&(word_index, _)| word_index < Reg::COUNT / WORD_BITS)
}

impl RegSet {
    pub fn from_ranges(ranges: impl IntoIterator<Item = RegRange>) -> RegSet {
        let mut set = Self::default();
        set.extend(ranges);
        set
    }

    /// Returns the numbers of the elements that are in `bank`.
    pub fn get_bank(&self, bank: Bank) -> BankSet {
        RegSet(self.0.as_chunks::<WORDS_PER_BANK>().0[bank as usize])
    }

    pub fn overlaps(&self, range: RegRange) -> bool {
        iter_word_masks(range).any(|(word_index, mask)| self.0[word_index] & mask != 0)
    }
}

impl Extend<RegRange> for RegSet {
    fn extend<I: IntoIterator<Item = RegRange>>(&mut self, ranges: I) {
        ranges.into_iter().flat_map(iter_word_masks).for_each(|(word_index, mask)| self.0[word_index] |= mask);
    }
}

impl BankSet {
    pub fn from_range(numbers: Range<usize>) -> BankSet {
        let get_mask_below = |end: usize, word_index: usize| match end.saturating_sub(WORD_BITS * word_index) {
            bit_count @ 0..WORD_BITS => (1u64 << bit_count) - 1,
            _ => u64::MAX,
        };
        RegSet(std::array::from_fn(|index| get_mask_below(numbers.end, index) & !get_mask_below(numbers.start, index)))
    }

    /// Returns the numbers of the registers of `ranges` that are in `bank`.
    pub fn from_bank_ranges(bank: Bank, ranges: impl IntoIterator<Item = RegRange>) -> BankSet {
        let regs = ranges.into_iter().filter(|range| range.first.bank() == bank).flat_map(RegRange::regs);
        regs.map(|reg| usize::from(reg.number())).collect()
    }

    pub fn contains_all(&self, mut numbers: Range<usize>) -> bool {
        numbers.all(|number| self.contains(number))
    }

    /// Returns the highest element plus one, or 0 if the set is empty.
    pub fn get_upper_bound(&self) -> usize {
        let last_index = self.0.iter().rposition(|&word| word != 0);
        last_index.map_or(0, |index| WORD_BITS * index + self.0[index].ilog2() as usize + 1)
    }

    /// Returns, in ascending order, each multiple of `alignment` that starts `width` consecutive elements.
    /// `alignment` must be a power of two.
    pub fn find_tuples(self, width: usize, alignment: usize) -> impl Iterator<Item = usize> {
        self.iter().filter(move |&start| start & (alignment - 1) == 0 && self.contains_all(start + 1..start + width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_are_aligned_and_may_span_words() {
        let set = BankSet::from_range(61..70) | BankSet::from_range(252..256);
        assert_eq!(Vec::from_iter(set.find_tuples(4, 2)), [62, 64, 66, 252]);
        assert_eq!(Vec::from_iter((set - BankSet::from_range(0..255)).iter()), [255]);
        assert_eq!(
            [0..0, 0..1, 3..64, 70..256].map(|range| BankSet::from_range(range).get_upper_bound()),
            [0, 1, 64, 256]
        );
    }

    #[test]
    fn ranges_are_split_by_bank() {
        let ranges = [RegRange::VCC, RegRange { first: Reg::vgpr(63), width: 2 }, RegRange::from_reg(Reg::agpr(255))];
        let set = RegSet::from_ranges(ranges);
        assert_eq!(Vec::from_iter(set.iter()), Vec::from_iter(ranges.into_iter().flat_map(RegRange::regs)));
        for (bank, expected) in Bank::ALL.into_iter().zip([106..108, 63..65, 255..256].map(BankSet::from_range)) {
            assert_eq!([set.get_bank(bank), BankSet::from_bank_ranges(bank, ranges)], [expected; 2]);
        }
    }
}
