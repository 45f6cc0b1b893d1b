//! The hooks that `embassy-executor` calls with its feature `trace`. It knows a task only by its address, and
//! the reader finds the name in the ELF.
//!
//! Nothing is recorded when an executor wakes and finds no task ready. Otherwise a UART that interrupts for
//! each byte of the stream would make more bytes than it sends.

#![allow(unsafe_code, reason = "Embassy finds its hooks by their names")]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use tickscope_core::firmware::payload::Step;
use tickscope_core::firmware::{Processor, SiteNumber, TaskEvent, Ticket};

use super::link::{self, Site};
use super::processor::ThisProcessor;

const MAX_EXECUTORS: usize = 8;

/// Each executor's address, and the ticket of the poll that it is in.
static EXECUTORS: [[AtomicU32; 2]; MAX_EXECUTORS] =
    [const { [AtomicU32::new(0), AtomicU32::new(0)] }; MAX_EXECUTORS];

#[inline(always)]
fn ticket_of(executor: u32) -> Option<&'static AtomicU32> {
    EXECUTORS
        .iter()
        .find(|[address, _]| address.load(Relaxed) == executor)
        .map(|[_, ticket]| ticket)
}

#[inline(always)]
fn site(event: TaskEvent, task: u32) -> *const Site {
    core::ptr::without_provenance(SiteNumber::of_task(event, task).0 as usize * size_of::<Site>())
}

#[unsafe(no_mangle)]
fn _embassy_trace_task_new(executor: u32, task: u32) {
    <ThisProcessor>::masked(|_| {
        let is_its_place = |known: &&AtomicU32| [0, executor].contains(&known.load(Relaxed));
        let place = EXECUTORS.iter().map(|[address, _]| address).find(is_its_place);
        place.inspect(|address| address.store(executor, Relaxed));
    });
    link::record(site(TaskEvent::Run, task), &[Step::SetUp as u8], false);
}

#[unsafe(no_mangle)]
fn _embassy_trace_task_end(_executor: u32, task: u32) {
    link::record(site(TaskEvent::Run, task), &[Step::Finish as u8], false);
}

#[unsafe(no_mangle)]
fn _embassy_trace_task_ready_begin(_executor: u32, task: u32) {
    link::record(site(TaskEvent::Wake, task), &[], false);
}

#[unsafe(no_mangle)]
fn _embassy_trace_task_exec_begin(executor: u32, task: u32) {
    match ticket_of(executor) {
        Some(ticket) => ticket.store(link::begin(site(TaskEvent::Run, task)).to_bits(), Relaxed),
        // The reader counts a poll that could not be timed.
        None => _ = link::record(site(TaskEvent::Run, task), &[Step::Cancel as u8], false),
    }
}

#[unsafe(no_mangle)]
fn _embassy_trace_task_exec_end(executor: u32, _task: u32) {
    ticket_of(executor).inspect(|ticket| link::end(Ticket::from_bits(ticket.load(Relaxed))));
}

#[unsafe(no_mangle)]
fn _embassy_trace_poll_start(_executor: u32) {}

#[unsafe(no_mangle)]
fn _embassy_trace_executor_idle(_executor: u32) {}
