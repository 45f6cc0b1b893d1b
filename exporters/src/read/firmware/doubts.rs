//! What a firmware's clock may have got wrong.

use tickscope_core::Ticks;
use tickscope_core::firmware::wire::Header;

use super::elf::Firmware;

/// A silence that looks like this part of the clock's period may have been whole periods longer. One that was is
/// very seldom shorter.
const SUSPECT_SILENCE: u64 = 8;
/// Going to sleep and waking take fewer ticks than this, so a clock that counts more has run in between.
const PROOF_OF_RUNNING: u64 = 2000;

#[derive(Debug, Default)]
pub(super) struct Doubts {
    pub(super) is_stuck: bool,
    was_stopped: bool,
    keeps_time: bool,
    period: u64,
    /// Whether SysTick's handler records, and so reads that clock in each of its periods.
    pub(super) has_systick_events: bool,
    latest: Option<Ticks>,
    longest_silence: u64,
}

impl Doubts {
    pub(super) fn take_header(&mut self, header: &Header) {
        self.is_stuck |= header.clock_is_stuck;
        self.was_stopped |= header.clock_was_stopped;
        self.keeps_time |= header.keeps_time;
        self.period = header.period.into();
    }

    /// Takes the time of the next entry, or `None` for a gap.
    pub(super) fn take_time(&mut self, time: Option<Ticks>) {
        let silence = std::mem::replace(&mut self.latest, time)
            .zip(time)
            .map(|(from, to)| to.0.saturating_sub(from.0));
        self.longest_silence = self.longest_silence.max(silence.unwrap_or(0));
    }

    /// What is skipped if the clock [`Self::is_stuck`].
    pub(super) fn stuck(firmware: &Firmware) -> &'static str {
        match firmware.is_arm {
            true => {
                "times, since the firmware's clock does not count; in QEMU and on a Cortex-M0, use SysTickClock in place of DwtClock"
            }
            false => {
                "times, since the firmware's clock does not count; on an RP2350, use Rp2350Clock in place of McycleClock"
            }
        }
    }

    /// `longest_idle` is the longest time for which the firmware was known to be idle.
    pub(super) fn notes(
        &self,
        firmware: &Firmware,
        longest_idle: u64,
    ) -> impl Iterator<Item = String> + use<> {
        let installed = firmware.installation;
        let period = match self.period {
            0 => 1u64.checked_shl(installed.bits).filter(|_| installed.bits > 0),
            period => Some(period).filter(|_| !self.has_systick_events),
        };
        let wraps = period
            .filter(|period| !self.keeps_time && self.longest_silence >= period / SUSPECT_SILENCE);
        let wraps = wraps.map(|period| {
            format!(
                "the clock wraps about every {period} ticks, and after a long silence whole periods may be missing, \
                 so long scopes and idle time may be too short; call firmware::keep_time() from a timer's \
                 interrupt, or use PairedClock"
            )
        });
        let stopped = self.was_stopped.then(|| {
            "the clock was found stopped, as after a debug probe detaches, and was started again; calls until then \
             took no time, so totals and minimums are too low".to_owned()
        });
        let sleeps = (installed.may_stop_in_sleep && firmware.may_sleep && longest_idle < PROOF_OF_RUNNING).then(|| {
            "the firmware can sleep, and no idle time shows that its clock runs on meanwhile; if it stops, waits \
             and periods are too short and loads too high, so use PairedClock or a timer that keeps running".to_owned()
        });
        let is_stuck = self.is_stuck;
        [wraps, stopped, sleeps].into_iter().flatten().filter(move |_| !is_stuck)
    }
}
