//! Runs the threads of one block as coroutines, each until it has to wait for its warp or its block.

use super::memory::Kind;
use super::{Hooks, fail, touch, with};
use crate::device::calls::Launch;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{c_uint, c_void};

pub const WARP: usize = 32;
const STACK_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum Pause {
    /// With the size of what it offers, which lanes at one instruction agree on.
    Warp(usize),
    Barrier,
    End,
    Abandoned,
}

/// What the lanes of a warp offer each other.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Offers([[u32; 8]; WARP]);

/// The asynchronous copies of one thread that are under way, as target, source and size: whole groups, then the open one.
#[derive(Default)]
struct Copies(VecDeque<Vec<[usize; 3]>>, Vec<[usize; 3]>);

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    static YIELDER: Cell<*const Yielder<(), Pause>> = const { Cell::new(std::ptr::null()) };
    /// Those being made, and those of the last exchange.
    static OFFERS: RefCell<[Offers; 2]> = RefCell::default();
    static COPIES: RefCell<Vec<Copies>> = const { RefCell::new(Vec::new()) };
}

pub struct Block<'a> {
    pub hooks: *mut Hooks,
    pub launch: &'a Launch,
    pub number: u64,
}

fn coordinates(number: u64, [x, y, _]: [c_uint; 3]) -> [c_uint; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|at| at as c_uint)
}

impl Block<'_> {
    /// Runs all warps, or only one, for which barriers then do nothing.
    pub fn run(&self, only: Option<usize>) {
        let count = self.launch.block.iter().product::<c_uint>() as usize;
        let threads = only.map_or(0..count, |warp| warp * WARP..count.min((warp + 1) * WARP));
        let (body, arguments) = (self.launch.run.expect("it was built for the emulator"), self.launch.arguments);
        let spawn = |thread: usize| {
            let stack = STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
            let run = move |yielder: &Yielder<(), Pause>, ()| {
                YIELDER.set(yielder);
                unsafe { body(arguments) }
            };
            (thread, Coroutine::with_stack(stack.unwrap_or_else(|_| fail("no memory for a thread")), run))
        };
        let mut fibers: Vec<_> = threads.map(spawn).collect();
        unsafe { (*self.hooks).block = coordinates(self.number, self.launch.grid) };
        COPIES.set((0..count).map(|_| Copies::default()).collect());
        with(|emulator| emulator.memory.begin_block());
        loop {
            let pauses: Vec<Pause> = fibers.chunks_mut(WARP).map(|warp| self.run_warp(warp)).collect();
            if !pauses.contains(&Pause::Barrier) {
                break;
            } else if pauses.contains(&Pause::End) {
                fail("a divergent barrier: some warps of a block reach it, and others end");
            }
            with(|emulator| {
                emulator.memory.pass_barrier();
                emulator.tally.pass_barrier();
            });
        }
        for (_, mut fiber) in fibers {
            // The frames of a kernel own nothing.
            unsafe { fiber.force_reset() };
            STACKS.with_borrow_mut(|stacks| stacks.push(fiber.into_stack()));
        }
    }

    fn run_warp(&self, lanes: &mut [(usize, Coroutine<(), Pause, ()>)]) -> Pause {
        loop {
            let mut common = None;
            for (thread, fiber) in lanes.iter_mut() {
                unsafe { (*self.hooks).thread = coordinates(*thread as u64, self.launch.block) };
                with(|emulator| emulator.memory.thread = *thread);
                let own = if let CoroutineResult::Yield(pause) = fiber.resume(()) { pause } else { Pause::End };
                if own == Pause::Abandoned {
                    return own;
                } else if *common.get_or_insert(own) != own {
                    fail("a divergent barrier: some lanes of a warp reach a barrier or a shuffle that others do not");
                }
            }
            match common.unwrap_or(Pause::End) {
                Pause::Warp(_) => OFFERS.with_borrow_mut(|[made, last]| *last = *made),
                other => return other,
            }
        }
    }
}

fn pause(why: Pause) {
    let own = YIELDER.get();
    unsafe { (*own).suspend(why) };
    YIELDER.set(own);
}

fn thread() -> usize {
    with(|emulator| emulator.memory.thread)
}

/// Ends the warp that is running.
pub fn abandon() {
    pause(Pause::Abandoned);
}

pub extern "C" fn barrier() {
    pause(Pause::Barrier);
}

/// Offers up to 32 bytes to the warp, and returns the offers of all its lanes.
pub unsafe extern "C" fn exchange(own: *const u8, bytes: usize) -> *const c_void {
    OFFERS.with_borrow_mut(|[made, _]| unsafe { own.copy_to(made.0[thread() % WARP].as_mut_ptr().cast(), bytes) });
    pause(Pause::Warp(bytes));
    OFFERS.with_borrow(|[_, last]| last.0.as_ptr().cast())
}

/// The target holds NaNs until the thread has waited for the copy.
pub extern "C" fn copy_async(to: usize, from: usize, bytes: usize, site: usize) {
    touch(from, bytes as i64, Kind::Read, site);
    touch(to, bytes as i64, Kind::Write, site + 1);
    unsafe { (to as *mut u8).write_bytes(0xff, bytes) };
    COPIES.with_borrow_mut(|all| all[thread()].1.push([to, from, bytes]));
}

pub extern "C" fn commit() {
    COPIES.with_borrow_mut(|all| {
        let Copies(groups, open) = &mut all[thread()];
        groups.push_back(std::mem::take(open));
    });
}

pub extern "C" fn await_copies(groups_left: usize) {
    COPIES.with_borrow_mut(|all| {
        let groups = &mut all[thread()].0;
        for [to, from, bytes] in groups.drain(..groups.len().saturating_sub(groups_left)).flatten() {
            with(|emulator| emulator.memory.touch(to, bytes, Kind::Write, true)).unwrap_or_else(|fault| fail(&fault));
            unsafe { (from as *const u8).copy_to(to as *mut u8, bytes) };
        }
    });
}
