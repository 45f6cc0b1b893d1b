//! Whether planted causes come first, and whether healthy programs are left alone.

use crate::child::{SOURCES, items, observe, text};
use crate::{healthy, planted};

pub fn planted() -> bool {
    let scores = SOURCES.map(|source| {
        let is_first = |planted: &&planted::Planted| {
            let [_, report] = observe(planted.program.0, source, "why-json");
            let first = items(&report, "findings").first().cloned().unwrap_or_default();
            let is_right = first["kind"] == planted.kind
                && text(&first, "row").ends_with(planted.row)
                && text(&first, "text").contains(planted.mentions);
            let verdict = if is_right { "first" } else { "MISSED" };
            println!(
                "{verdict} {source} {}: {}: {}",
                planted.program.0,
                first["kind"],
                text(&first, "text")
            );
            is_right
        };
        planted::PROGRAMS.iter().filter(is_first).count()
    });
    println!("The cause is first in {} of 20, and in {} by the fallback.", scores[0], scores[1]);
    scores[0] >= 19 && scores[1] >= 17
}

/// A program's time goes somewhere, so `hot_function` names no fault. Every other kind does.
pub fn healthy() -> bool {
    let (mut hot, mut wrong) = (0, 0);
    for (source, (name, _)) in
        SOURCES.into_iter().flat_map(|source| healthy::PROGRAMS.map(|it| (source, it)))
    {
        for finding in items(&observe(name, source, "why-json")[1], "findings") {
            *if finding["kind"] == "hot_function" { &mut hot } else { &mut wrong } += 1;
            println!("{source} {name}: {}: {}", finding["kind"], text(finding, "text"));
        }
    }
    println!(
        "Ten healthy programs, with each source: {wrong} false reports, and {hot} hot functions."
    );
    wrong == 0
}
