//! `nvprof`: GPU activities and API calls, in that tool's layout.

use crate::analysis::Summary;

pub(super) fn render(_summary: &Summary) -> String {
    String::new()
}
