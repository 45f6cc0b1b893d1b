//! Events as markers, counters, frames and wakes.

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::Value;
use tickscope_core::{Name, SiteInfo};
use tracing_core::Event;
use tracing_core::field::Visit;
use tracing_core::span::Id;

use super::callsite::{Callsite, renamed};
use super::spans::SpanStore;
use super::visit::{EachField, add_fields, unsigned, with_text};
use crate::buffer::Admission;
use crate::instrument::scope;
use crate::record::site::Site;
use crate::record::{self, FieldWriter, names, registry};

/// The site of the `log` statement that `event` came from.
fn of_log_statement(
    site: &'static Site,
    callsite: &Callsite,
    event: &Event<'_>,
) -> Option<&'static Site> {
    let ((file, line), record) =
        (callsite.log_place_fields?, |visit: &mut dyn Visit| event.record(visit));
    let file = *with_text(Some(file), record, names::shared_text)??;
    let like = SiteInfo { file, line: unsigned(line, record)?.try_into().ok()?, ..site.info };
    let Name::Given(name) = like.name else { return None };
    let in_domain = |domain: &str| names::site_named(&like, Some(domain), name);
    with_text(callsite.domain_field(), record, in_domain)
}

/// The span of the task that `event` says is woken, if it is such an event of Tokio's.
fn woken_task(callsite: &Callsite, event: &Event<'_>) -> Option<Id> {
    let ((operation, task), record) =
        (callsite.waker_fields?, |visit: &mut dyn Visit| event.record(visit));
    let is_wake =
        with_text(Some(operation), record, |operation| operation.starts_with("waker.wake"))?;
    unsigned(task, record).filter(|id| is_wake && *id != 0).map(Id::from_u64)
}

pub(super) fn record(store: &impl SpanStore, event: &Event<'_>) {
    if registry::running().is_none() || registry::is_paused() {
        return registry::note_unrecorded_use();
    }
    let Some(callsite) = Callsite::of(event.metadata()) else { return };
    let record = |visit: &mut dyn Visit| event.record(visit);
    let in_domain = |site| {
        with_text(callsite.domain_field(), record, |domain| renamed(site, Some(domain), None))
            .unwrap_or(site)
    };
    if !callsite.counters.is_empty() {
        event.record(&mut EachField::new(|index, value| {
            let Some((_, site)) = callsite.counters.iter().find(|(field, _)| *field == index)
            else {
                return;
            };
            let site = in_domain(site);
            if site.is_enabled() {
                record::sample(site, value);
            }
        }));
    }
    if let Some(task) = woken_task(callsite, event).filter(|_| !record::is_ignoring()) {
        record::amend(Record::SpanWoken { span: store.span(&task) }, Admission::Opening);
    }
    let Some(site) = callsite.site.as_ref() else { return };
    let site = of_log_statement(site, callsite, event).unwrap_or_else(|| in_domain(site));
    let site = with_text(callsite.frame_field, record, |name| renamed(site, None, Some(name)))
        .unwrap_or(site);
    if site.is_enabled() {
        let fill = |writer: &mut FieldWriter<'_>| {
            add_fields(writer, |visit| event.record(visit));
            if let Some(key) = callsite.level_key {
                writer.add(key, Value::Text(event.metadata().level().as_str()));
            }
        };
        scope::mark(site, fill, MarkerScope::Thread);
    }
}
