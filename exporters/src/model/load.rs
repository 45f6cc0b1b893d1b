//! How the time of a firmware's cores was shared out, and which calls missed their budgets.

use std::ops::AddAssign;

use tickscope_core::Nanos;

/// The time that interrupts took from a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interrupted {
    /// From its duration. An async call's duration is mostly waiting, and so loses none.
    pub all: Nanos,
    /// From what it adds to its row's total.
    pub credited: Nanos,
    /// From its self time.
    pub own: Nanos,
}

impl AddAssign for Interrupted {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.credited += other.credited;
        self.own += other.own;
    }
}

/// The times from the start of one run to that of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Periods {
    count: u64,
    sum: Nanos,
    /// The shortest.
    pub min: Nanos,
    /// The longest.
    pub max: Nanos,
}

impl Periods {
    pub(crate) fn of(period: Nanos) -> Self {
        Self { count: 1, sum: period, min: period, max: period }
    }

    /// Their mean.
    pub fn mean(self) -> Nanos {
        Nanos(self.sum.0 / self.count)
    }

    /// The longest less the shortest.
    pub fn jitter(self) -> Nanos {
        self.max.minus(self.min)
    }
}

/// What one task or interrupt, or the rest of a core, has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Its time, net of interrupts.
    pub time: Nanos,
    /// How many polls or entries it had.
    pub runs: u64,
    /// The longest of those, net of interrupts.
    pub longest: Nanos,
    /// Present once it has run twice.
    pub periods: Option<Periods>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.runs = self.runs.saturating_add(other.runs);
        self.longest = self.longest.max(other.longest);
        let both = self.periods.zip(other.periods).map(|(one, other)| Periods {
            count: one.count.saturating_add(other.count),
            sum: one.sum + other.sum,
            min: one.min.min(other.min),
            max: one.max.max(other.max),
        });
        self.periods = both.or(self.periods).or(other.periods);
    }
}

/// The calls of a row that took longer than its budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overruns {
    /// How many did.
    pub count: u64,
    /// By how much, in all.
    pub excess: Nanos,
    /// The duration and the start of the longest.
    pub worst: (Nanos, Nanos),
}

impl AddAssign for Overruns {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.excess += other.excess;
        self.worst = if other.worst.0 > self.worst.0 { other.worst } else { self.worst };
    }
}
