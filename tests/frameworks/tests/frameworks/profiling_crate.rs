//! The `profiling` crate, with its back end `profile-with-tracing`.

use serde_json::json;
use tickscope_e2e::{MODES, MS, profiled, sleep_ms};

use crate::install;

const FRAMES: u64 = 10;

struct Mesh;

#[profiling::all_functions]
impl Mesh {
    fn update(&self) {
        sleep_ms(1);
    }
}

#[profiling::function]
fn physics() {
    Mesh.update();
}

fn draw() {
    profiling::function_scope!();
    for pass in ["opaque", "opaque", "glass"] {
        profiling::scope!("pass", pass);
    }
    sort(2);
}

fn sort(depth: u32) {
    profiling::function_scope!();
    match depth {
        0 => sleep_ms(2),
        _ => sort(depth - 1),
    }
}

fn game() {
    install();
    // The first mark starts the first frame.
    profiling::finish_frame!();
    for _ in 0..FRAMES {
        physics();
        draw();
        profiling::finish_frame!();
    }
}

#[test]
fn functions_and_frames_have_their_own_figures() {
    let subject = profiled!(game).env("TICKSCOPE_BY", "tag");
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        let table = run.table();
        assert_eq!(
            table.assert_healthy().counts(["frame", "physics", "Mesh: update"]),
            [FRAMES; 3],
            "{mode}"
        );
        let frames = table.row("frame");
        assert!(frames.0["kind"] == "frame" && frames.get("min_ns") >= 3 * MS, "{mode}");
        assert_eq!(table.row("pass").group(json!({"tag": "opaque"})).get("count"), 2 * FRAMES);

        let functions = table.row("function_scope");
        let [draw, sort] = ["draw", "sort"].map(|function| {
            functions.group(json!({"message": format!("frameworks::profiling_crate::{function}")}))
        });
        assert_eq!([draw.get("count"), sort.get("count")], [FRAMES, 3 * FRAMES], "{mode}");
        // `sort` calls only itself, and its recursion counts once.
        assert!(sort.get("total_ns") >= FRAMES * 2 * MS, "{mode}");
        assert_eq!(sort.get("total_ns"), sort.get("self_ns"), "{mode}");
        assert_eq!(
            draw.get("total_ns"),
            draw.get("self_ns") + sort.get("total_ns") + table.row("pass").get("total_ns"),
            "{mode}"
        );
        assert_eq!(functions.get("total_ns"), draw.get("total_ns"), "{mode}");
        let chain = "frameworks::profiling_crate::draw;frameworks::profiling_crate::sort";
        assert!(run.stacks().iter().any(|stack| stack == chain), "{:?}", run.stacks());
    }
}

#[test]
fn slices_on_the_timeline_have_their_functions_names() {
    let trace = profiled!(game).run().trace();
    assert_eq!(
        ["draw", "sort", "function_scope"].map(|name| trace.events("X", name).len() as u64),
        [FRAMES, 3 * FRAMES, 0]
    );
}
