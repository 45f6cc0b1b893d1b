//! What a target is asked to start.

use std::path::PathBuf;

use crate::Setting;

/// The settings that say how any target is launched and judged.
pub(crate) const SETTINGS: &[Setting] = &[
    Setting::new("fclk", "", "The clock's rate, if it is not the target's own"),
    Setting::new("temp_dir_base", "", "Where scratch folders are made"),
    Setting::new("env", "", "Variables for what is launched, as in `A=1 B='x y'`"),
    Setting::new("validate", "", "Whether exit code 0 means that the outputs were checked"),
    Setting::new("fail_on_error", "true", "Whether wrong outputs fail the run"),
];

/// One start of the firmware.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Counted from 0, warm-up included.
    pub number: usize,
    /// The firmware, as an absolute path.
    pub elf: PathBuf,
    /// Its working folder, which is empty and its alone.
    pub folder: PathBuf,
    /// The firmware's arguments.
    pub arguments: Vec<String>,
}
