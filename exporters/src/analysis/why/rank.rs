//! Runs every rule.

use std::cmp::Reverse;

use super::case::Case;
use super::finding::Finding;
use super::{cpu, fields, polls, stuck, waits};
use crate::analysis::Summary;
use crate::model::Profile;
use crate::sort::OrderBy;

const MAX_FINDINGS: usize = 10;

/// At most ten, the costliest first. They are better with a call tree, and after [`Summary::name_functions`].
pub fn findings(summary: &Summary, profile: Profile<'_>) -> Vec<Finding> {
    let mut case = Case::new(summary, profile);
    let rules = [
        stuck::stuck,
        #[cfg(feature = "gpu")]
        super::gpu::gpus,
        super::firmware::over_budget,
        super::firmware::interrupted,
        waits::locks,
        polls::blocking,
        polls::starved,
        fields::slow_fields,
        waits::blocked,
        waits::preempted,
        cpu::overhead,
        cpu::shared_callees,
        cpu::allocation,
        cpu::hot_functions,
    ];
    rules.into_iter().for_each(|rule| rule(&mut case));
    case.findings.order_by_key(|finding| Reverse(finding.cost));
    case.findings.truncate(MAX_FINDINGS);
    case.findings
}
