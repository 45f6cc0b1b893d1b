//! One thread's count of one event, on whichever cores it runs.
//!
//! A hybrid processor has a performance monitoring unit (PMU) for each kind of core, and a counter of
//! the kernel's belongs to one PMU. It stands still while the thread is on another kind of core, so
//! each PMU gets its own, and they are added.

use std::path::Path;
use std::{fs, io};

use perf_event::events::{Hardware, Raw, Software};
use perf_event::{Builder, ReadFormat};

/// Where the kernel lists its PMUs.
pub(super) const DEVICES: &str = "/sys/bus/event_source/devices";
/// Where a generic hardware event's `config` names the PMU.
const PMU_TYPE_SHIFT: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Hardware(Hardware),
    Software(Software),
    Raw(u64),
}

/// The type numbers of the PMUs that serve only some cores. Only those have a file `cpus`.
pub(super) fn core_pmus(devices: &Path) -> Vec<u32> {
    let type_of = |device: fs::DirEntry| {
        let read = |name| fs::read_to_string(device.path().join(name)).ok();
        read("cpus").filter(|cpus| !cpus.trim().is_empty())?;
        read("type")?.trim().parse().ok()
    };
    fs::read_dir(devices).into_iter().flatten().flatten().filter_map(type_of).collect()
}

/// With no `pmu`, the kernel picks one.
fn builder(source: Source, pmu: Option<u32>) -> Builder<'static> {
    let mut builder = match source {
        Source::Hardware(event) => Builder::new(event),
        Source::Software(event) => Builder::new(event),
        Source::Raw(code) => Builder::new(Raw::new(code)),
    };
    match (source, pmu) {
        (Source::Hardware(_), Some(pmu)) => {
            builder.attrs_mut().config |= u64::from(pmu) << PMU_TYPE_SHIFT;
        }
        (Source::Raw(_), Some(pmu)) => builder.attrs_mut().type_ = pmu,
        _ => {}
    }
    builder.read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    builder.enabled(true);
    builder
}

fn open(source: Source, mut builder: Builder<'_>) -> io::Result<perf_event::Counter> {
    let with_kernel = builder.exclude_kernel(false).build();
    // Most users may not count events in the kernel. These two occur only there, so without the
    // kernel they would always read zero.
    if matches!(source, Source::Software(Software::CONTEXT_SWITCHES | Software::CPU_MIGRATIONS)) {
        return with_kernel;
    }
    with_kernel.or_else(|_| builder.exclude_kernel(true).build())
}

pub(super) struct Counter {
    parts: Vec<perf_event::Counter>,
    covers_every_core: bool,
}

impl Counter {
    /// A counter of the calling thread. `pmus` are the [`core_pmus`].
    pub(super) fn open(source: Source, pmus: &[u32]) -> io::Result<Self> {
        let pmus = if pmus.len() < 2 || matches!(source, Source::Software(_)) { &[] } else { pmus };
        let mut parts: Vec<_> =
            pmus.iter().flat_map(|pmu| open(source, builder(source, Some(*pmu)))).collect();
        let covers_every_core = parts.len() == pmus.len();
        // There is one kind of core; or the kernel is too old to be told which PMU to use.
        if parts.is_empty() {
            parts.push(open(source, builder(source, None))?);
        }
        Ok(Self { parts, covers_every_core })
    }

    pub(super) fn read(&mut self) -> Option<Reading> {
        let read = |part: &mut perf_event::Counter| {
            let data = part.read_full().ok()?;
            let (enabled, running) = (data.time_enabled()?, data.time_running()?);
            Some([data.count().into(), enabled.as_nanos(), running.as_nanos()])
        };
        let parts = self.parts.iter_mut().map(read).collect::<Option<_>>()?;
        Some(Reading { parts, covers_every_core: self.covers_every_core })
    }
}

#[derive(Debug)]
pub(super) struct Reading {
    /// For each PMU the count, and the nanoseconds for which its counter was wanted and was counting.
    parts: Vec<[u128; 3]>,
    covers_every_core: bool,
}

impl Reading {
    /// The events since `before`, if that can be known.
    pub(super) fn since(&self, before: &Self) -> Option<u64> {
        let (mut count, mut enabled, mut running) = (0_u128, u128::MAX, 0_u128);
        for (after, before) in self.parts.iter().zip(&before.parts) {
            let change = |index: usize| after[index].checked_sub(before[index]);
            count += change(0)?;
            // All are wanted all the time, but they are read one after another.
            enabled = enabled.min(change(1)?);
            running += change(2)?;
        }
        let count = match running < enabled {
            false => count,
            // With more events than the processor has counters, they take turns.
            true if self.covers_every_core => (count * enabled).checked_div(running)?,
            // The rest of the time may have passed on cores that count quite differently.
            true => return None,
        };
        count.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the feature `perf-events`"]
    fn each_kind_of_core_is_found_and_named_to_the_kernel() {
        let devices = tempfile::tempdir().unwrap();
        for (name, number, cpus) in [
            ("cpu_core", 4, Some("0-11\n")),
            ("cpu_atom", 10, Some("12-19\n")),
            ("offline", 11, Some("\n")),
            ("software", 1, None),
        ] {
            let device = devices.path().join(name);
            fs::create_dir(&device).unwrap();
            fs::write(device.join("type"), format!("{number}\n")).unwrap();
            cpus.inspect(|cpus| fs::write(device.join("cpus"), cpus).unwrap());
        }
        let mut pmus = core_pmus(devices.path());
        pmus.sort_unstable();
        assert_eq!(pmus, [4, 10]);

        let named = |source, pmu| {
            let builder = builder(source, pmu);
            (builder.attrs().type_, builder.attrs().config)
        };
        assert_eq!(named(Source::Hardware(Hardware::INSTRUCTIONS), Some(10)), (0, 0xa_0000_0001));
        assert_eq!(named(Source::Hardware(Hardware::INSTRUCTIONS), None), (0, 1));
        assert_eq!(named(Source::Raw(0x67), Some(10)), (10, 0x67));
    }

    #[test]
    #[ignore = "needs the feature `perf-events`"]
    fn time_on_another_kind_of_core_is_not_taken_for_multiplexing() {
        let count = |parts: &[[u128; 3]], covers_every_core| {
            let before = Reading { parts: vec![[7; 3]; parts.len()], covers_every_core };
            let parts = parts.iter().map(|part| part.map(|value| value + 7)).collect();
            Reading { parts, covers_every_core }.since(&before)
        };
        assert_eq!(count(&[[900, 100, 25], [300, 100, 75]], true), Some(1200), "it moved");
        assert_eq!(count(&[[0, 103, 0], [300, 100, 100]], true), Some(300), "it stayed");
        assert_eq!(count(&[[450, 100, 10], [150, 100, 40]], true), Some(1200), "and took turns");
        assert_eq!(count(&[[0, 100, 0]], true), None, "it never had a turn");
        assert_eq!(count(&[[900, 100, 100]], false), Some(900), "it stayed where it is counted");
        assert_eq!(count(&[[900, 100, 25]], false), None, "it went where it is not");
    }

    /// A counter that is tied to one core stands still elsewhere, just as one of a PMU does.
    #[test]
    #[ignore = "needs two cores, and a kernel that allows perf_event_open"]
    #[allow(unsafe_code)]
    fn the_kernels_counters_of_two_cores_add_up() {
        // SAFETY: an empty set is all zeros, and the size is that of the set.
        let cores: Vec<_> = unsafe {
            let mut allowed = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
            (0..1024).filter(|core| libc::CPU_ISSET(*core, &allowed)).take(2).collect()
        };
        // SAFETY: as above.
        let move_to = |core| unsafe {
            let mut only = std::mem::zeroed();
            libc::CPU_SET(core, &mut only);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&only), &only), 0);
        };
        let source = Source::Software(Software::PAGE_FAULTS);
        let on_core = |core: &usize| {
            let mut builder = builder(source, None);
            builder.one_cpu(*core);
            open(source, builder).unwrap()
        };
        move_to(cores[0]);
        let parts = cores.iter().map(on_core).collect();
        let mut counter = Counter { parts, covers_every_core: true };
        let before = counter.read().unwrap();
        for (core, pages) in [(cores[0], 100), (cores[1], 300)] {
            move_to(core);
            (0..pages).for_each(|_| memmap2::MmapMut::map_anon(1).unwrap()[0] = 1);
        }
        let after = counter.read().unwrap();
        assert!(after.parts.iter().all(|[_, enabled, running]| running < enabled), "{after:?}");
        assert!((400..440).contains(&after.since(&before).unwrap()), "{before:?} {after:?}");
    }
}
