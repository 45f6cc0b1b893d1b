//! Frameworks that give many things one site, and put each one's real name in a field.

/// The span that Tokio makes for each task.
const TOKIO_TASK: &str = "runtime.spawn";

/// The categories of what PyTorch draws on a device beside its work.
pub(crate) const GPU_NOTES: [&str; 2] = ["gpu_user_annotation", "cuda_sync"];

/// Whether a span of this name stands for a task, which is ready to run as soon as it is made.
pub(super) fn is_task(name: &str) -> bool {
    name == TOKIO_TASK
}

/// Whether the tasks of this domain have a thread to themselves, and may block it.
pub(super) fn is_blocking_task(domain: &str) -> bool {
    domain == "tokio::task::blocking"
}

/// The fields that name a call of this site, in order of preference. The values of one choice are
/// joined by colons.
pub(super) fn title_fields(domain: &str, name: &str) -> Vec<&'static [&'static str]> {
    // `tracing-opentelemetry` lets this field rename any span.
    let mut choices: Vec<&[&str]> = vec![&["otel.name"]];
    match name {
        // Tokio's tasks. Most have no name, and are known by where they were spawned.
        TOKIO_TASK => choices.extend([&["task.name"][..], &["loc.file", "loc.line"]]),
        // The `profiling` crate.
        "function_scope" => choices.push(&["message"]),
        // clang's `-ftime-trace`.
        "Source" => choices.push(&["detail"]),
        "par_for_each" if is_bevy(domain) => choices.extend([&["query"][..], &["data"]]),
        _ if is_bevy_system(name) || is_bevy(domain) => choices.push(&["name"]),
        _ => {}
    }
    choices
}

fn is_bevy(domain: &str) -> bool {
    domain.starts_with("bevy")
}

fn is_bevy_system(name: &str) -> bool {
    matches!(name, "system" | "system_commands")
}

/// Whether spans of this site are made once, and entered at every use.
pub(super) fn is_kept(domain: &str, name: &str, keys: &[String]) -> bool {
    is_bevy_system(name) && keys.iter().any(|key| key == "name")
        || is_bevy(domain) && matches!(name, "par_for_each" | "multithreaded executor")
}

/// Whether firmware waits for work in a scope of this name. That is so for RTIC's `idle`, and not for a method.
pub(crate) fn is_idle(name: &str) -> bool {
    let mut segments = name.rsplit("::");
    segments.next() == Some("idle")
        && segments.next().is_none_or(|outer| !outer.starts_with(char::is_uppercase))
}
