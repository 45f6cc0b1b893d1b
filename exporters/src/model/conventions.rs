//! Frameworks that give many things one site, and put each one's real name in a field.

/// The fields that name a call of this site, in order of preference. The values of one choice are
/// joined by colons.
pub(super) fn title_fields(domain: &str, name: &str) -> Vec<&'static [&'static str]> {
    // `tracing-opentelemetry` lets this field rename any span.
    let mut choices: Vec<&[&str]> = vec![&["otel.name"]];
    match name {
        // Tokio's tasks. Most have no name, and are known by where they were spawned.
        "runtime.spawn" => choices.extend([&["task.name"][..], &["loc.file", "loc.line"]]),
        // The `profiling` crate.
        "function_scope" => choices.push(&["message"]),
        // clang's `-ftime-trace`.
        "Source" => choices.push(&["detail"]),
        _ if is_bevy_system(name) || domain.starts_with("bevy") => choices.push(&["name"]),
        _ => {}
    }
    choices
}

/// Bevy makes one such span for each system, and enters it at every run.
pub(super) fn is_bevy_system(name: &str) -> bool {
    matches!(name, "system" | "system_commands")
}
