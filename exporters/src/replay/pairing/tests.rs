use super::*;
use crate::analysis::Statistics;
use crate::model::{Process, Track};
use crate::replay::made_up_site;

#[test]
fn a_guard_that_outlives_four_billion_scopes_still_ends_its_own() {
    let (model, mut pairing) = (&mut Model::new(Statistics::default()), Pairing::default());
    let process = model.catalog.add_process(Process::default());
    let track = model.catalog.add_track(Track { process, thread_id: 1, name: String::new() });
    let site = model.catalog.define_site(&made_up_site(SiteId(1), Kind::Scope));
    let thread = pairing.add_thread(track, Timebase::Measured);
    pairing.begin(thread, site, Nanos(1), model);
    pairing.threads[0].begun += 3 << 32;
    pairing.begin(thread, site, Nanos(2), model);
    pairing.record(thread, Record::EndOf { later_begins: 1 }, Nanos(3), |_, _| site, model);
    let open: Vec<_> = pairing.threads[0].work().stack.all().map(|open| open.start).collect();
    assert_eq!(open, [Nanos(2)]);
}
