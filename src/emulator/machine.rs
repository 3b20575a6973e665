//! Executes the work-groups of a launch sequentially, and the waves of a work-group in round-robin time slices.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::access::{self, AccessBuffers};
use super::control::{self, Flow};
use super::dispatch::Dispatch;
use super::error::{Fault, FaultCause, FaultKind};
use super::launch::Launch;
use super::memory::{IMAGE_BASE, LDS_BASE, Memory, Region};
use super::program::{Handler, InstId, Program};
use super::scalar;
use super::strict::{Counters, HazardTracker, Queue};
use super::timing::{self, CycleTotals, Stats};
use super::uninitialized::UninitializedFill;
use super::vector::{self, Alu, OperandBuffers};
use super::wave::Wave;
use crate::target::{Features, Flags, Opcode, Reg, Subtarget, Waitcnt};

/// A wave yields at its first backward branch after this many instructions, so that it can spin on another wave's
/// store.
const TIME_SLICE: u64 = 4096;

/// A wave and the state that the emulator tracks for it.
struct WaveContext {
    wave: Wave,
    scratch: Region,
    counters: Counters,
    hazards: HazardTracker,
    /// The reason that its last time slice ended.
    flow: Flow,
    /// The address of the last instruction that it began.
    current_pc: u64,
    issue_cycles: u64,
    cycle: u64,
}

impl WaveContext {
    fn can_run(&self) -> bool {
        !matches!(self.flow, Flow::Barrier | Flow::End)
    }
}

pub struct Machine<'a> {
    launch: &'a Launch,
    dispatch: &'a Dispatch,
    target: Subtarget,
    program: Program<'a>,
    memory: &'a mut Memory,
    initial_fill: UninitializedFill,
    operand_buffers: Box<OperandBuffers>,
    access_buffers: Box<AccessBuffers>,
    stats: Stats,
    totals: CycleTotals,
}

impl<'a> Machine<'a> {
    pub fn new(
        launch: &'a Launch,
        dispatch: &'a Dispatch,
        program: Program<'a>,
        memory: &'a mut Memory,
        initial_fill: UninitializedFill,
    ) -> Self {
        let (stats, totals) = (Stats { occupancy: dispatch.occupancy, ..Stats::default() }, CycleTotals::default());
        let (target, operand_buffers, access_buffers) = (dispatch.target, Box::default(), Box::default());
        Machine {
            launch,
            dispatch,
            target,
            program,
            memory,
            initial_fill,
            operand_buffers,
            access_buffers,
            stats,
            totals,
        }
    }

    pub fn run_grid(mut self) -> Result<Stats, Box<Fault>> {
        let [width, height, depth] = self.launch.groups;
        for z in 0..depth {
            for y in 0..height {
                (0..width).try_for_each(|x| self.run_group([x, y, z]))?;
            }
        }
        Ok(Stats { estimated_cycles: self.totals.estimate_cycles(self.stats.occupancy), ..self.stats })
    }

    fn run_group(&mut self, group: [u32; 3]) -> Result<(), Box<Fault>> {
        self.initial_fill.fill_bytes(self.memory.get_region_bytes_mut(LDS_BASE));
        let mut waves: Vec<_> = (0..self.dispatch.waves_per_group).map(|index| self.start_wave(group, index)).collect();
        self.run_waves(&mut waves).map_err(|(wave, FaultCause(cause))| {
            let ((kind, detail), pc) = (*cause, waves[wave].current_pc);
            let (kernel, instruction) = (self.launch.kernel.clone(), self.program.disassemble_at(pc));
            Box::new(Fault { kernel, address: pc.wrapping_sub(IMAGE_BASE), instruction, kind, detail, group, wave })
        })?;
        self.stats.waves += waves.len() as u64;
        waves.iter().for_each(|context| self.totals.add_wave(context.issue_cycles, context.cycle));
        Ok(())
    }

    fn start_wave(&mut self, group: [u32; 3], index: u32) -> WaveContext {
        let (wave, scratch) = self.dispatch.start_wave(self.launch, group, index, &mut self.initial_fill);
        let (counters, hazards, current_pc) = (Counters::default(), HazardTracker::default(), wave.pc);
        WaveContext { wave, scratch, counters, hazards, flow: Flow::Next, current_pc, issue_cycles: 0, cycle: 0 }
    }

    fn run_waves(&mut self, waves: &mut [WaveContext]) -> Result<(), (usize, FaultCause)> {
        let mut last_state = None;
        loop {
            for (index, context) in waves.iter_mut().enumerate().filter(|(_, context)| context.can_run()) {
                self.memory.swap_scratch(&mut context.scratch);
                context.flow = self.run_time_slice(context).map_err(|cause| (index, cause))?;
                self.memory.swap_scratch(&mut context.scratch);
            }
            let waiting = waves.iter().position(|context| context.flow == Flow::Barrier);
            match (waiting, waves.iter().position(WaveContext::can_run)) {
                (None, None) => return Ok(()),
                (None, Some(_)) => {}
                // As on the hardware, a barrier does not wait for waves that have ended.
                (Some(_), None) => {
                    let waiting_waves = waves.iter().filter(|context| context.flow == Flow::Barrier);
                    let cycle = waiting_waves.map(|context| context.cycle).max().unwrap_or(0);
                    for context in waves.iter_mut().filter(|context| context.flow == Flow::Barrier) {
                        (context.flow, context.cycle, last_state) = (Flow::Next, cycle, None);
                    }
                }
                (Some(waiting), Some(running)) => {
                    let state = self.hash_state(waves);
                    if last_state.replace(state) == Some(state) {
                        let address = waves[running].current_pc - IMAGE_BASE;
                        let detail = format!("wave {running} loops at {address:#x} and changes nothing");
                        return Err((waiting, FaultCause::new(FaultKind::StuckBarrier, detail)));
                    }
                }
            }
        }
    }

    /// Hashes the runnable waves and the memory version. If a round of time slices leaves the hash unchanged, so will
    /// every later round.
    fn hash_state(&self, waves: &[WaveContext]) -> u64 {
        let mut hasher = FxHasher::default();
        self.memory.version.hash(&mut hasher);
        waves.iter().filter(|context| context.can_run()).for_each(|context| context.wave.hash(&mut hasher));
        hasher.finish()
    }

    fn run_time_slice(&mut self, context: &mut WaveContext) -> Result<Flow, FaultCause> {
        let time_slice_end = self.stats.instructions + TIME_SLICE;
        loop {
            context.current_pc = context.wave.pc;
            if self.stats.instructions >= self.launch.max_steps {
                let detail = format!("the launch has not ended after {} instructions", self.launch.max_steps);
                return Err(FaultCause::new(FaultKind::StepBudget, detail));
            }
            self.stats.instructions += 1;
            let id = self.program.fetch_instruction(&context.wave)?;
            let flow = self.execute_instruction(context, id)?;
            match flow {
                Flow::Next => continue,
                Flow::Barrier | Flow::End => return Ok(flow),
                Flow::Jump => context.hazards.cross_jump(&self.program.hazards),
                Flow::Branch => {}
            }
            self.program.get_code_index(context.wave.pc)?;
            // Yields only at a backward branch, so that a spinning wave stops in the same state each time.
            if self.stats.instructions >= time_slice_end && context.wave.pc <= context.current_pc {
                return Ok(flow);
            }
        }
    }

    #[inline]
    fn execute_instruction(&mut self, context: &mut WaveContext, id: InstId) -> Result<Flow, FaultCause> {
        let WaveContext { wave, counters, hazards, cycle, .. } = context;
        let (decoded, target) = (&self.program.insts[id], self.target);
        let (inst, mut queue) = (&decoded.inst, decoded.queue);
        counters.check_pending_loads(decoded)?;
        if target.has_features(Features::VCCZ_BUG) {
            counters.check_vccz(decoded)?;
        }
        hazards.record_instruction(&self.program, id)?;
        wave.pc += decoded.bytes;
        *cycle += u64::from(decoded.cycles);
        context.issue_cycles += u64::from(decoded.cycles);
        match decoded.handler {
            Handler::Control(semantics) => {
                control::check_queue_pointer(wave, inst, &target)?;
                return semantics(wave, inst);
            }
            Handler::Scalar(semantics) => scalar::execute_scalar(wave, inst, semantics),
            Handler::Vector(semantics) => {
                self.stats.lane_moves += u64::from(matches!(inst.op, Opcode::v_readlane_b32 | Opcode::v_writelane_b32));
                semantics(&mut Alu::new(wave, inst, target, self.launch.approximation, &mut self.operand_buffers));
                if inst.op.has_flag(Flags::WRITES_EXEC) {
                    wave.set_mask(Reg::EXEC.into(), wave.get_mask(inst.dst[0]));
                }
            }
            Handler::Matrix(matrix) => matrix.execute_mfma(wave, inst),
            Handler::Crossbar => vector::execute_crossbar(wave, inst),
            Handler::ScalarLoad => access::execute_scalar_load(wave, inst, &target, self.memory)?,
            Handler::ReadClock => wave.set_uniform(inst.dst[0], 2, *cycle),
            Handler::Wait => {
                let count = Waitcnt::from_bits(wave.get_uniform(inst.src[0], 1) as u16, &target);
                *cycle = counters.apply_wait(count).max(*cycle);
            }
            Handler::Access(access) => {
                let accessed = access.execute_access(wave, inst, target, self.memory, &mut self.access_buffers)?;
                self.stats.scratch_dwords += accessed.scratch_dwords;
                if accessed.lds {
                    counters.issue_access(Queue::Lds, decoded, *cycle + timing::get_latency(Queue::Lds));
                    queue = queue.filter(|_| accessed.memory);
                }
            }
        }
        if let Some(queue) = queue {
            counters.issue_access(queue, decoded, *cycle + timing::get_latency(queue));
        }
        Ok(Flow::Next)
    }
}
