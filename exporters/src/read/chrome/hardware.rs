//! The hardware that a trace's metadata names.

use std::collections::BTreeSet;

use tickscope_core::bytes::prefix;

use super::scan::Value;

/// The longest description, in bytes.
const MAX_LEN: usize = 512;

/// `name`, and then its number of `parts` if that is known.
fn describe(name: Value<'_>, count: Value<'_>, parts: &str) -> Option<String> {
    let name = Some(name.text()).filter(|name| !name.trim().is_empty())?;
    let count = count.scaled(0).map_or(String::new(), |count| format!(", {count} {parts}"));
    Some(format!("{}{count}", name.trim()))
}

/// Whether the member `key` of a trace may describe hardware.
pub(super) fn is_described_by(key: &[u8]) -> bool {
    matches!(key, b"deviceProperties" | b"metadata")
}

/// The devices in PyTorch's `deviceProperties`, or the processor in Chromium's `metadata`.
///
/// Each model is named once, since how many devices a process can see says nothing of its speed.
pub(super) fn of(value: Value<'_>) -> Option<String> {
    let devices = value
        .items()
        .filter_map(|device| describe(device.get("name"), device.get("numSms"), "multiprocessors"));
    let processor = describe(value.get("cpu-brand"), value.get("num-cpus"), "cores");
    let models = Vec::from_iter(BTreeSet::from_iter(devices.chain(processor)));
    (!models.is_empty()).then(|| prefix(&models.join("; "), MAX_LEN).to_owned())
}
