//! The promises: public names stay, and stored captures open.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;
use tickscope_e2e::tools::repository;
use tickscope_e2e::{Trace, subject};

/// Asserts that `found` has all that `stored` does. It may have more keys, and other notes.
#[track_caller]
fn assert_covers(found: &Value, stored: &Value, place: &str) {
    match (found, stored) {
        (_, Value::Object(members)) => {
            for (key, figure) in members.iter().filter(|(key, _)| *key != "notes") {
                // Stored tables with no age of open calls also lack the polls of those.
                let lacks_open =
                    stored["unfinished"].as_u64() > Some(0) && stored["oldest_open_ns"].is_null();
                if ["busy_ns", "polls"].contains(&key.as_str()) && lacks_open {
                    assert!(found[key].as_u64() > figure.as_u64(), "{place}.{key}");
                } else {
                    assert_covers(&found[key], figure, &format!("{place}.{key}"));
                }
            }
        }
        (Value::Array(found), Value::Array(stored)) if found.len() == stored.len() => {
            found
                .iter()
                .zip(stored)
                .for_each(|(found, stored)| assert_covers(found, stored, place));
        }
        _ => assert_eq!(found, stored, "{place}"),
    }
}

#[test]
fn captures_of_format_1_open_whole() {
    let captures = [
        ("timeline", 6),
        ("killed", 6),
        ("summary", 6),
        ("snapshot", 25),
        ("flight", 25),
        ("gpu", 0),
    ];
    let run = subject!(|| ()).run();
    assert_open_whole(&run, "format-1", &captures);
    let timeline = repository().join("tests/data/format-1/timeline.ticks");
    assert_eq!(run.graph(&[timeline.to_str().unwrap()]).names(), ["first", "second"]);
}

#[test]
fn checkpoints_of_version_2_open_whole() {
    assert_open_whole(
        &subject!(|| ()).run(),
        "checkpoint-2",
        &[("summary", 100), ("snapshot", 25), ("flight", 100)],
    );
}

#[test]
fn captures_of_format_2_open_whole() {
    let captures =
        [("timeline", 6), ("killed", 6), ("summary", 6), ("snapshot", 25), ("flight", 25)];
    assert_open_whole(&subject!(|| ()).run(), "format-2", &captures);
}

#[test]
fn captures_with_observations_open_whole() {
    let (run, folder) = (subject!(|| ()).run(), repository().join("tests/data/observations-1"));
    let stored: Value =
        serde_json::from_slice(&fs::read(folder.join("tables.json")).unwrap()).unwrap();
    for name in ["timeline", "summary"] {
        let mut table = run.table_of(folder.join(format!("{name}.ticks")).to_str().unwrap()).0;
        // The names of functions depend on the files of this machine.
        for row in table["rows"].as_array_mut().unwrap() {
            let functions = row["functions"].as_array().into_iter().flatten();
            row["samples"] =
                functions.map(|it| it["samples"].as_u64().unwrap()).sum::<u64>().into();
        }
        assert_covers(&table, &stored[name], name);
    }
}

#[test]
fn a_capture_of_gpu_work_opens_whole() {
    let (run, folder) = (subject!(|| ()).run(), repository().join("tests/data/gpu-2"));
    let stored: Value =
        serde_json::from_slice(&fs::read(folder.join("figures.json")).unwrap()).unwrap();
    let capture = folder.join("cupti.ticks");
    for command in ["table", "gpu"] {
        let output = run.cli(&[command, capture.to_str().unwrap(), "--format", "json"]);
        assert_covers(&serde_json::from_str(&output.stdout()).unwrap(), &stored[command], command);
    }
}

/// Checks the stored captures in `folder`, each of which has some steps of `sample`.
fn assert_open_whole(run: &tickscope_e2e::Run, folder: &str, captures: &[(&str, u64)]) {
    let path =
        |name: &str| repository().join("tests/data").join(folder).join(name).display().to_string();
    let stored: Value =
        serde_json::from_str(&fs::read_to_string(path("tables.json")).unwrap()).unwrap();
    for &(name, steps) in captures {
        let capture = path(&format!("{name}.ticks"));
        let table = run.table_of(&capture);
        assert_covers(&table.0, &stored[name], name);
        assert_eq!(
            ["unreadable_bytes", "gaps", "cut_short"].map(|key| table.health(key)),
            [0; 3],
            "{name}"
        );
        if name == "gpu" {
            continue;
        }
        let rows = ["step", "MUL", "recurse", "allocate", "span", "late", "task", "flow", "mark"];
        assert_eq!(
            table.counts(rows),
            [1, 1, 3, 1, 1, 1, 1, 1, 1].map(|each| each * steps),
            "{name}"
        );
        run.cli(&["export", &capture, "-o", "trace.json"]);
        let calls = Trace::open(&run.path("trace.json")).events("X", "recurse").len();
        assert_eq!(stored["traced calls of recurse"][name], calls, "{name}");
    }
}

/// The text of some HTML, on one line.
fn text_of(html: &str) -> String {
    let text: String =
        html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect();
    let text =
        text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace("&#39;", "'");
    text.replace('ⓘ', "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each declaration on the pages that rustdoc lists, and each implementation that is no blanket one.
fn declarations() -> BTreeSet<String> {
    let target = repository().join("target/scratch");
    let mut cargo = Command::new("cargo");
    cargo
        .args(["doc", "--no-deps", "-p", "tickscope", "--all-features", "--target-dir"])
        .arg(&target);
    assert!(cargo.current_dir(repository()).status().unwrap().success());
    let page = |name: &str| fs::read_to_string(target.join("doc/tickscope").join(name)).unwrap();

    let (index, mut lines) = (page("all.html"), BTreeSet::new());
    let (_, list) = index.split_once(r#"class="all-items""#).unwrap();
    for link in list.split(r#"<li><a href=""#).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        let (html, item) = (page(link), link.trim_end_matches(".html"));
        let own = html.split(r#"id="blanket-implementations""#).next().unwrap();
        let mut owner = String::new();
        for (start, end) in [(r#"item-decl">"#, "</pre>"), (r#"class="code-header">"#, "</h")] {
            for text in
                own.split(start).skip(1).map(|rest| text_of(rest.split(end).next().unwrap()))
            {
                let is_of_trait = owner.contains(" for ")
                    && !text.starts_with("impl")
                    && !text.starts_with("type");
                let is_unstable = text.contains("Freeze for") || text.contains("UnsafeUnpin for");
                if text.starts_with("impl") {
                    owner.clone_from(&text);
                }
                lines.extend((!is_of_trait && !is_unstable).then(|| format!("{item}: {text}")));
            }
        }
    }
    lines
}

#[test]
#[ignore = "runs rustdoc, whose pages differ between versions"]
fn the_public_api_is_the_stored_one() {
    let (run, mut lines) = (subject!(|| ()).run(), declarations());
    for command in ["table", "export", "dag", "diff", "record", "ctl", "why", "gpu"] {
        let help = run.cli(&[command, "-h"]).stdout();
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        lines.extend(
            options
                .map(|line| format!("tickscope {command}: {}", line.split("  ").next().unwrap())),
        );
    }
    let found: String = lines.into_iter().map(|line| line + "\n").collect();
    let (stored, now) = (
        repository().join("tests/data/public-api.txt"),
        repository().join("target/public-api.txt"),
    );
    fs::write(&now, &found).unwrap();
    let difference = Command::new("diff").args([&stored, &now]).output().unwrap();
    assert!(
        difference.status.success(),
        "{}\nNothing may go or change. If there are only additions, copy {} over the stored file.",
        String::from_utf8_lossy(&difference.stdout),
        now.display()
    );
}
