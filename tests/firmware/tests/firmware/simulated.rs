//! The real ring on the host, with a clock and interrupts that a test drives.

use std::cell::{Cell, RefCell};
use std::path::Path;

use tempfile::NamedTempFile;
use tickscope_core::Kind;
use tickscope_core::firmware::site::Description;
use tickscope_core::firmware::{BuildId, Clock, Context, Processor, Ring, SiteNumber};
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::read::{Input, ReadOptions};
use tickscope_exporters::{Export, ExportOptions};
use tickscope_firmware_tests::elf;

pub const OUTER: SiteNumber = SiteNumber(1);
pub const INNER: SiteNumber = SiteNumber(2);
pub const MARKER: SiteNumber = SiteNumber(3);
pub const COUNTER: SiteNumber = SiteNumber(4);
const SITES: [(Kind, &str); 4] = [
    (Kind::Scope, "outer"),
    (Kind::Scope, "inner"),
    (Kind::Marker, "marker"),
    (Kind::Counter, "counter"),
];
const CODE: [u8; 4] = *b"code";

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    pub static CONTEXT: Cell<Context> = const { Cell::new(Context::MAIN) };
}

pub fn pass(ticks: u64) {
    NOW.set(NOW.get() + ticks);
}

fn table_of_sites() -> Vec<u8> {
    const LEN: usize = 128;
    let addresses = (0..SITES.len()).map(|index| (4 * (SITES.len() + 1) + index * LEN) as u32);
    let mut table: Vec<u8> = [1].into_iter().chain(addresses).flat_map(u32::to_le_bytes).collect();
    for (kind, name) in SITES {
        let (module, file, keys) = ("app", "main.rs", &["text"][..]);
        let site =
            Description { kind, is_function: false, line: 1, name, domain: "", module, file, keys };
        table.extend(site.encode::<LEN>());
    }
    table
}

pub struct Simulated<const BITS: u32>;

impl<const BITS: u32> Clock for Simulated<BITS> {
    const BITS: u32 = BITS;

    fn now() -> u64 {
        NOW.get() & (u64::MAX >> (64 - BITS))
    }
}

impl<const BITS: u32> Processor for Simulated<BITS> {
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
        work(CONTEXT.get())
    }

    fn build() -> BuildId {
        BuildId::of(table_of_sites().len() as u32, [u32::from_le_bytes(CODE)].into_iter())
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

pub struct Firmware<const BITS: u32, const SLOTS: usize> {
    pub ring: Ring<Simulated<BITS>, Simulated<BITS>, SLOTS>,
    pub frames: RefCell<Vec<Vec<u8>>>,
    pub elf: NamedTempFile,
}

impl<const BITS: u32, const SLOTS: usize> Firmware<BITS, SLOTS> {
    pub fn new() -> Self {
        Self {
            ring: Ring::new(),
            frames: RefCell::default(),
            elf: elf_file(&table_of_sites(), &CODE),
        }
    }

    pub fn scope(&self, site: SiteNumber, work: impl FnOnce()) {
        let ticket = self.ring.begin(site);
        work();
        self.ring.end(ticket);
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
    let calls: u64 = summary.rows.iter().map(|row| row.count + row.unfinished).sum();
    calls
        + summary.counters.iter().map(|counter| counter.samples).sum::<u64>()
        + summary.health.dropped
}
