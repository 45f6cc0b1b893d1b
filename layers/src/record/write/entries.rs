//! Every entry but a scope's begin and end.

use tickscope_core::SiteId;

use tickscope_core::record::{Parts, Record};
use tickscope_core::value::{Fields, Number, Value};

use crate::buffer::{Admission, UntimedEntry};
use crate::record::mirror::vtune;
use crate::record::registry;
use crate::record::site::{Site, State};
use crate::record::thread::attachment::Attachment;
use crate::record::thread::fields::{count_cut_field, with_fields};
use crate::record::thread::local::{Local, count_interrupting_drop, local};

/// What became of an entry that opens something. Its closing entry needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opened {
    Recorded,
    /// The entry was dropped, and so is everything on this thread until the matching close.
    Muting,
    Skipped,
}

impl Site {
    /// Whether this site records, so that its fields are worth evaluating.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_enabled(&'static self) -> bool {
        let ticket = self.ticket();
        !ticket.is_off() && (ticket.limit() != 0 || decide(self))
    }
}

impl Local {
    /// The slow way to record an entry that belongs to `site`. `write` is given the site's id, and
    /// says whether it recorded.
    pub(super) fn open_slowly(
        &self,
        site: &'static Site,
        has_closing: bool,
        write: impl FnOnce(&mut Attachment, SiteId) -> bool,
    ) -> Opened {
        self.greet();
        if registry::settle_if_idle(site) || self.ignoring.get() > 0 {
            return Opened::Skipped;
        }
        let opened = self.slowly(|attachment| {
            if attachment.is_muted() {
                attachment.count_drop();
                return Opened::Skipped;
            }
            let state = match site.state() {
                State::Undecided => registry::resolve(site),
                decided => decided,
            };
            if state == State::Off {
                return Opened::Skipped;
            }
            self.attach(attachment);
            // Read again, in case a new session began since.
            if matches!(site.state(), State::On(id) if write(attachment, id)) {
                if has_closing {
                    vtune::begin(site);
                }
                return Opened::Recorded;
            }
            // It was throttled meanwhile, so nothing is lost that its row does not own up to.
            if site.is_off() {
                return Opened::Skipped;
            }
            attachment.count_drop();
            if has_closing && attachment.mute() { Opened::Muting } else { Opened::Skipped }
        });
        opened.unwrap_or_else(|| {
            count_interrupting_drop();
            Opened::Skipped
        })
    }
}

/// Decides an undecided site, and says whether it records.
#[cold]
#[inline(never)]
fn decide(site: &'static Site) -> bool {
    local().greet();
    !registry::settle_if_idle(site)
        && local().slowly(|_| registry::resolve(site)) != Some(State::Off)
}

#[inline(always)]
fn write_quickly(record: Record<'_>) -> bool {
    local().write(UntimedEntry::record(&record.parts()))
}

#[inline(always)]
fn start<'a>(
    site: &'static Site,
    has_closing: bool,
    record: impl Fn(SiteId) -> Record<'a>,
) -> Opened {
    #[cold]
    #[inline(never)]
    fn slowly<'a>(
        site: &'static Site,
        has_closing: bool,
        record: impl Fn(SiteId) -> Record<'a>,
    ) -> Opened {
        let write = |attachment: &mut Attachment, id| {
            attachment.write(UntimedEntry::record(&record(id).parts()), Admission::Opening)
        };
        local().open_slowly(site, has_closing, &write as &dyn Fn(&mut Attachment, SiteId) -> bool)
    }
    match site.id() {
        Some(id) if write_quickly(record(id)) => Opened::Recorded,
        None if site.is_off() => Opened::Skipped,
        _ => slowly(site, has_closing, record),
    }
}

/// Records something of `site` that [`close`] will end.
#[inline(always)]
pub(crate) fn open<'a>(site: &'static Site, record: impl Fn(SiteId) -> Record<'a>) -> Opened {
    start(site, true, record)
}

/// Like [`open`], but it is dropped unless `first` is recorded before it.
#[cold]
#[inline(never)]
pub(crate) fn open_after<'a>(
    site: &'static Site,
    first: impl Fn(SiteId) -> Record<'a>,
    record: impl Fn(SiteId) -> Record<'a>,
) -> Opened {
    local().open_slowly(site, true, |attachment, id| {
        [first(id), record(id)].iter().all(|record| {
            attachment.write(UntimedEntry::record(&record.parts()), Admission::Opening)
        })
    })
}

/// Records an entry of `site` that needs no closing entry on this thread. False if it was not recorded.
#[inline(always)]
pub(crate) fn note<'a>(site: &'static Site, record: impl Fn(SiteId) -> Record<'a>) -> bool {
    start(site, false, record) == Opened::Recorded
}

/// Ends what [`open`] began on this thread.
#[inline(always)]
pub(crate) fn close(opened: Opened, record: Record<'_>) {
    match opened {
        Opened::Recorded if write_quickly(record) => {}
        Opened::Skipped => {}
        _ => close_slowly(opened, record),
    }
}

#[cold]
#[inline(never)]
fn close_slowly(opened: Opened, record: Record<'_>) {
    local().slowly(|attachment| {
        attachment.unmute();
        if opened == Opened::Recorded {
            vtune::end();
            attachment.write(UntimedEntry::record(&record.parts()), Admission::Closing);
        }
    });
}

/// Records more about something that was recorded, perhaps by another thread.
#[inline(always)]
pub(crate) fn amend(record: Record<'_>, admission: Admission) -> bool {
    write_quickly(record) || amend_slowly(record, admission)
}

#[cold]
#[inline(never)]
fn amend_slowly(record: Record<'_>, admission: Admission) -> bool {
    let written = local().slowly(|attachment| {
        local().attach(attachment);
        (admission == Admission::Closing || !attachment.is_muted())
            && attachment.write(UntimedEntry::record(&record.parts()), admission)
    });
    written == Some(true)
}

/// Like `amend`, for a record that may take the time of the thread's entry before.
#[inline(always)]
pub(crate) fn amend_untimed(record: Record<'_>, admission: Admission) -> bool {
    local().write_untimed(UntimedEntry::record(&record.parts())) || amend_slowly(record, admission)
}

/// Like `amend`, for a record that may be dropped. A drop is counted as a cut field.
pub(crate) fn amend_or_count(record: Record<'_>) {
    if !amend(record, Admission::Opening) {
        count_cut_field();
    }
}

/// Sets the counter of an enabled site.
#[inline(always)]
pub fn counter(site: &'static Site, value: Number) {
    match value.as_varints() {
        Some([sort, varint]) => integer_counter(site, sort, varint),
        None => any_counter(site, value),
    }
}

#[inline(never)]
fn integer_counter(site: &'static Site, sort: u64, varint: u64) {
    if let Some(id) = site.id()
        && local()
            .write_if_open(UntimedEntry::record(&Parts::of_integer_counter(id, [sort, varint])))
    {
        return;
    }
    any_counter(site, Number::from_varints([sort, varint]));
}

#[inline(never)]
fn any_counter(site: &'static Site, value: Number) {
    let record = |fields: Fields<'_>| note(site, |site| Record::Counter { site, fields });
    if with_fields(|writer| writer.add(0, Value::Number(value)), record) {
        vtune::sample(site, value);
    }
}

/// Records any value for a counter. The reader counts those that are not numbers.
pub(crate) fn sample(site: &'static Site, value: Value<'_>) {
    let record = |fields: Fields<'_>| note(site, |site| Record::Counter { site, fields });
    match value {
        Value::Number(value) => counter(site, value),
        _ => _ = with_fields(|writer| writer.add(0, value), record),
    }
}
