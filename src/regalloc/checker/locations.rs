//! The locations that can hold a dword, and their symbolic contents during the execution of one block.

use std::fmt;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::error::{CheckErrorKind, SymbolicValue};
use crate::mir::text::RegName;
use crate::mir::{Block, CfgKind};
use crate::target::{Bank, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// One lane of a VGPR that holds scalar values.
    Lane(Reg, u8),
    /// The dword at this address of each lane's scratch memory.
    Slot(u32),
    /// One lane's dword of a slot to which a whole lane VGPR is paged.
    Page(u32, u8),
}

/// A dense index of a [`Location`]. A register's is its [`Reg::index`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LocationId(u32);
entity_impl!(LocationId, "location");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Known(SymbolicValue),
    /// The content that the given location had at the start of the block.
    LiveIn(LocationId),
}

/// A location that a block writes, with its content at the end of the block.
#[derive(Clone, Copy)]
pub struct Change {
    pub location: LocationId,
    pub block: Block,
    pub content: Content,
}

pub struct LocationState {
    locations: PrimaryMap<LocationId, Location>,
    contents: PrimaryMap<LocationId, Content>,
    /// The locations written in the current block.
    written: Vec<LocationId>,
    /// Maps a scratch address to its slot, or to the first lane of its page.
    slots: FxHashMap<u32, LocationId>,
    first_lane_vgpr: u16,
    wave_size: u8,
}

impl Location {
    /// Returns the CFG along which the location's content propagates.
    pub fn get_cfg_kind(self) -> CfgKind {
        match self {
            Location::Reg(reg) if reg.bank() != Bank::Sgpr => CfgKind::Logical,
            Location::Slot(_) => CfgKind::Logical,
            _ => CfgKind::Linear,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Location::Reg(reg) => write!(f, "{}", RegName::new(reg, 1)),
            Location::Lane(reg, lane) => write!(f, "lane {lane} of {}", RegName::new(reg, 1)),
            Location::Slot(address) => write!(f, "the slot at {address}"),
            Location::Page(address, lane) => write!(f, "lane {lane} of the page at {address}"),
        }
    }
}

impl LocationId {
    pub fn add_offset(self, count: usize) -> LocationId {
        LocationId::new(self.index() + count)
    }
}

impl From<Reg> for LocationId {
    fn from(reg: Reg) -> Self {
        LocationId::new(reg.index())
    }
}

impl LocationState {
    pub fn new(lane_vgprs: std::ops::Range<u16>, wave_size: u8) -> Self {
        let mut state = LocationState {
            locations: PrimaryMap::new(),
            contents: PrimaryMap::new(),
            written: Vec::new(),
            slots: FxHashMap::default(),
            first_lane_vgpr: lane_vgprs.start,
            wave_size,
        };
        state.add_locations((0..Reg::COUNT as u16).map(|index| Location::Reg(Reg::sgpr(0).offset_by(index))));
        for number in lane_vgprs {
            state.add_locations((0..wave_size).map(|lane| Location::Lane(Reg::vgpr(number), lane)));
        }
        state
    }

    /// Appends `locations`, and returns the id of the first.
    fn add_locations(&mut self, locations: impl Iterator<Item = Location>) -> LocationId {
        let first = self.locations.next_key();
        self.locations.extend(locations);
        self.contents.extend((first.index()..self.locations.len()).map(|id| Content::LiveIn(LocationId::new(id))));
        first
    }

    pub fn len(&self) -> usize {
        self.locations.len()
    }

    pub fn get_location(&self, id: LocationId) -> Location {
        self.locations[id]
    }

    /// Returns lane 0 of the lane VGPR `vgpr`. The other lanes have consecutive ids.
    pub fn get_first_lane(&self, vgpr: Reg) -> LocationId {
        LocationId::new(Reg::COUNT + usize::from(vgpr.number() - self.first_lane_vgpr) * usize::from(self.wave_size))
    }

    pub fn get_or_insert_slot(&mut self, address: u32) -> Result<LocationId, CheckErrorKind> {
        self.get_or_insert_scratch(address, Location::Slot(address), std::iter::empty())
    }

    /// Returns lane 0 of the page at `address`. The other lanes have consecutive ids.
    pub fn get_or_insert_page(&mut self, address: u32) -> Result<LocationId, CheckErrorKind> {
        self.get_or_insert_scratch(
            address,
            Location::Page(address, 0),
            (1..self.wave_size).map(|lane| Location::Page(address, lane)),
        )
    }

    /// An address must be only a slot or only a page, because paging also writes lanes that are in other logical
    /// blocks.
    fn get_or_insert_scratch(
        &mut self,
        address: u32,
        first: Location,
        rest: impl Iterator<Item = Location>,
    ) -> Result<LocationId, CheckErrorKind> {
        match self.slots.get(&address) {
            Some(&id) if self.locations[id] == first => Ok(id),
            Some(&id) => Err(CheckErrorKind::Reserved(self.locations[id])),
            None => {
                let id = self.add_locations(std::iter::once(first).chain(rest));
                self.slots.insert(address, id);
                Ok(id)
            }
        }
    }

    pub fn get(&self, id: impl Into<LocationId>) -> Content {
        self.contents[id.into()]
    }

    pub fn set(&mut self, id: impl Into<LocationId>, content: Content) {
        let id = id.into();
        if std::mem::replace(&mut self.contents[id], content) == Content::LiveIn(id) {
            self.written.push(id);
        }
    }

    pub fn copy_contents(&mut self, to: LocationId, from: LocationId, count: usize) {
        for offset in 0..count {
            self.set(to.add_offset(offset), self.get(from.add_offset(offset)));
        }
    }

    /// Appends the locations that `block` changed to `changes`, and resets the state for the next block.
    pub fn end_block(&mut self, block: Block, changes: &mut Vec<Change>) {
        for location in self.written.drain(..) {
            let content = std::mem::replace(&mut self.contents[location], Content::LiveIn(location));
            if content != Content::LiveIn(location) {
                changes.push(Change { location, block, content });
            }
        }
    }
}
