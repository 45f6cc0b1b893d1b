//! The real ring on the host, with a clock and interrupts that a test drives.

use std::cell::{Cell, RefCell};
use std::path::Path;

use tempfile::NamedTempFile;
use tickscope_core::firmware::site::{Description, Installation};
use tickscope_core::firmware::{BuildId, Clock, Context, Processor, Ring, SiteNumber};
use tickscope_core::{Kind, Nanos};
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::read::{Input, ReadOptions};
use tickscope_exporters::{Export, ExportOptions};
use tickscope_firmware_tests::elf;

pub const OUTER: SiteNumber = SiteNumber(1);
pub const INNER: SiteNumber = SiteNumber(2);
pub const MARKER: SiteNumber = SiteNumber(3);
pub const COUNTER: SiteNumber = SiteNumber(4);
pub const IDLE: SiteNumber = SiteNumber(5);
/// It has a budget of a microsecond.
pub const URGENT: SiteNumber = SiteNumber(6);
const SITES: [(Kind, &str); 6] = [
    (Kind::Scope, "outer"),
    (Kind::Scope, "inner"),
    (Kind::Marker, "marker"),
    (Kind::Counter, "counter"),
    (Kind::Scope, "idle"),
    (Kind::Scope, "urgent"),
];
const CODE: [u8; 4] = *b"code";

type Handler = Box<dyn FnOnce()>;

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    pub static IS_STOPPED: Cell<bool> = const { Cell::new(false) };
    /// What interrupts the recorder after it has unmasked interrupts, or ordered its stores, so many more times.
    static PENDING: Cell<Option<(u32, Handler)>> = const { Cell::new(None) };
    pub static CONTEXT: Cell<Context> = const { Cell::new(Context::MAIN) };
}

pub fn pass(ticks: u64) {
    NOW.set(NOW.get() + if IS_STOPPED.get() { 0 } else { ticks });
}

/// Has `handler` run at the recorder's `chance`th chance to be interrupted.
pub fn interrupt_at(chance: u32, handler: impl FnOnce() + 'static) {
    PENDING.set(Some((chance, Box::new(handler))));
}

/// Withdraws that, and says whether it was still to come.
pub fn withdraw_interrupt() -> bool {
    PENDING.take().is_some()
}

fn take_interrupt() {
    match PENDING.take() {
        Some((0, handler)) => handler(),
        later => PENDING.set(later.map(|(chances, handler)| (chances - 1, handler))),
    }
}

fn table_of_sites(installation: Installation) -> Vec<u8> {
    const LEN: usize = 128;
    let addresses = (0..SITES.len()).map(|index| (4 * (SITES.len() + 1) + index * LEN) as u32);
    let mut table: Vec<u8> = [2].into_iter().chain(addresses).flat_map(u32::to_le_bytes).collect();
    for (kind, name) in SITES {
        let (module, file, keys) = ("app", "main.rs", &["text"][..]);
        let (budget, domain) = (Nanos(if name == "urgent" { 1000 } else { 0 }), "");
        let (is_function, is_renamed, line) = (false, false, 1);
        let site = Description {
            kind,
            is_function,
            is_renamed,
            line,
            name,
            domain,
            module,
            file,
            keys,
            budget,
        };
        table.extend(site.encode::<LEN>());
    }
    table.extend([0].into_iter().chain(installation.words()).flat_map(u32::to_le_bytes));
    table
}

pub struct Simulated<const BITS: u32>;

impl<const BITS: u32> Clock for Simulated<BITS> {
    const BITS: u32 = BITS;

    fn now() -> u64 {
        NOW.get() & (u64::MAX >> (64 - BITS))
    }

    fn resume() -> bool {
        IS_STOPPED.replace(false)
    }
}

impl<const BITS: u32> Processor for Simulated<BITS> {
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
        let result = work(CONTEXT.get());
        take_interrupt();
        result
    }

    fn fence() {
        take_interrupt();
    }

    fn first_build() -> BuildId {
        BuildId::first(table_of_sites(Installation::default()).len() as u32, 1)
    }

    fn next_build(build: BuildId) -> BuildId {
        build.next(|_| [u32::from_le_bytes(CODE)].into_iter())
    }
}

/// An ELF with this table of sites and this code.
pub fn elf_file(sites: &[u8], code: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        elf::with_sections(&[(".text", 1, 6, code), (".tickscope", 1, 0, sites)]),
    )
    .unwrap();
    file
}

pub struct Firmware<const BITS: u32, const SLOTS: usize, const OVERWRITES: bool = false> {
    pub ring: Ring<Simulated<BITS>, Simulated<BITS>, SLOTS, OVERWRITES>,
    pub frames: RefCell<Vec<Vec<u8>>>,
    pub elf: NamedTempFile,
}

impl<const BITS: u32, const SLOTS: usize, const OVERWRITES: bool>
    Firmware<BITS, SLOTS, OVERWRITES>
{
    pub fn new() -> Self {
        let (slots, bits, overwrites) = (SLOTS as u32, BITS, OVERWRITES);
        let installation = Installation { slots, bits, overwrites, ..Installation::default() };
        Self {
            ring: Ring::new(),
            frames: RefCell::default(),
            elf: elf_file(&table_of_sites(installation), &CODE),
        }
    }

    pub fn scope(&self, site: SiteNumber, work: impl FnOnce()) {
        let ticket = self.ring.begin(site);
        work();
        self.ring.end(ticket);
    }

    /// A profiled handler of this interrupt.
    pub fn handle(&self, number: u32, work: impl FnOnce()) {
        let interrupted = CONTEXT.replace(Context(16 + number));
        self.scope(INNER, work);
        CONTEXT.set(interrupted);
    }

    pub fn drain(&self) {
        self.ring.drain(&mut |frame| self.frames.borrow_mut().push(frame.into()));
    }

    /// Drains, and gives all that has been sent.
    pub fn stream(&self) -> Vec<u8> {
        self.drain();
        self.frames.borrow().concat()
    }

    pub fn summary(&self) -> Summary {
        summary(&self.stream(), self.elf.path()).unwrap()
    }
}

pub fn summary(stream: &[u8], elf: &Path) -> Option<Summary> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, stream).unwrap();
    let options = ReadOptions { elf: Some(elf.into()), ..ReadOptions::default() };
    let mut model = Export::start(Vec::new(), ExportOptions::default());
    Input::open_with(file.path(), &options).and_then(|input| input.read(&mut model)).ok()?;
    Some(Export::finish(model).summary)
}

/// A row's count, shortest call and longest call.
pub fn row(summary: &Summary, name: &str) -> [u64; 3] {
    let row = summary.rows.iter().find(|row| &*row.name == name);
    row.map_or([0; 3], |row| [row.count, row.min.0, row.max.0])
}

/// Every event that the summary counts anywhere.
pub fn accounted(summary: &Summary) -> u64 {
    let overwritten = summary.health.skipped.iter().find(|(what, _)| what.contains("overwrote"));
    let calls: u64 = summary.rows.iter().map(|row| row.count + row.unfinished).sum();
    calls
        + summary.counters.iter().map(|counter| counter.samples).sum::<u64>()
        + summary.health.dropped
        + overwritten.map_or(0, |(_, count)| *count)
}
