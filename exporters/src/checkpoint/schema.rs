//! Version 2 of the checkpoint.
//!
//! To add a figure, give it a field with a tag that its message has never had; zero or empty must mean
//! that it is not known. That needs no new version. Never change or reuse a tag.
//!
//! Moments count from the start of the recording. A `site` is an index in [`Checkpoint::sites`], a `row`
//! is the index of the row's first site, and a `track` is an index in [`Checkpoint::tracks`]. A path is 0
//! for the root, 1 for one that was left out, or else its index in [`Checkpoint::paths`] plus 2. A
//! `group` is 0 for none, or else its index in [`Checkpoint::groups`] plus 1.

#![allow(missing_docs, reason = "a field with no comment holds what its name says")]

use tickscope_core::Nanos;

use super::wire::{Field, List, Message, Wire, messages};

messages! {
    Checkpoint {
        1 sites: List<Site>,
        2 tracks: List<Track>,
        /// How many other threads there have been.
        3 gone_threads: u64,
        4 highest_track_id: u64,
        /// Pairs of a tick and its moment: the first, and the latest ones.
        5 clock: Vec<u64>,
        6 health: Health,
        /// Calls that the call tree had no room for.
        7 calls_left_out: u64,
        /// The call tree, with callers first.
        8 paths: List<Path>,
        9 statistics: Statistics,
        10 threads: List<Thread>,
        /// Futures and spans that have not ended.
        11 calls: List<Call>,
        12 task_ids: List<TaskId>,
        13 tasks: List<Task>,
        14 task_credits: List<TaskCredits>,
        15 counter_changes: List<CounterChange>,
        /// The number that each row's next frame gets.
        16 next_frames: List<Frame>,
        /// The frame in progress, in each row whose frames are marked by events.
        17 marked_frames: List<Frame>,
        18 gpus: Gpus,
        /// Those that have ended, but that other threads may still add to.
        19 operators: List<Operator>,
        20 recent_frames: List<Frame>,
        21 groups: List<Group>,
        /// The rows whose calls were seen to overlap each other.
        22 overlapping_rows: Vec<u64>,
        /// Pairs of the first id in a run of parents, and their path; the oldest first.
        23 parents: Vec<u64>,
        /// How often work named a parent that had been forgotten.
        24 orphans: u64,
        25 rows_with_async_spans: Vec<u64>,
        /// The payload of a capture's block of observations: the sources, the modules, and all that its threads'
        /// entries have yet to reach.
        26 observations: Vec<u8>,
        /// For each recent wait for a lock: when to see what other threads were in, the wake, the address, and
        /// the wait's length.
        27 lock_probes: Vec<u64>,
        /// The rows that no executor polls.
        28 iterator_rows: Vec<u64>,
        29 throttled_rows: Vec<u64>,
    }

    Waited { 1 blocked: Nanos, 2 preempted: Nanos, 3 unknown: Nanos, }

    /// As `model::CallCauses`.
    CallCauses {
        1 all: Waited,
        2 credited: Waited,
        3 own: Waited,
        /// Triples of a blocker, its detail and the time.
        4 reasons: Vec<u64>,
        5 samples: Vec<u64>,
        6 sample_count: u64,
    }

    /// The waits in a row's calls, and those of the longest poll that had any.
    RowWaits { 1 all: Waited, 2 credited: Waited, 3 own: Waited, 4 poll: Nanos, 5 in_poll: Waited, }

    /// The time that threads were blocked for one reason in one place, and preempted there.
    WaitSum {
        1 row: u64,
        2 caller: Option<u64>,
        3 poll: Option<u64>,
        4 span: Option<u64>,
        5 blocker: u64,
        6 detail: u64,
        7 blocked: Nanos,
        8 preempted: Nanos,
        9 count: u64,
        10 short_count: u64,
        11 missed: Nanos,
    }

    StackSample { 1 row: Option<u64>, 2 path: u64, 3 time: Nanos, 4 weight: Nanos, 5 stack: Vec<u8>, }

    /// One of a row's calls that were drawn at random.
    DrawnCall {
        1 row: u64,
        2 lot: u64,
        3 duration: Nanos,
        /// As in [`Group::fields`].
        4 fields: Vec<u8>,
    }

    Group {
        1 row: u64,
        /// A field list in which names and values alternate; empty for the group of other values.
        2 fields: Vec<u8>,
        3 is_title: bool,
    }

    Site {
        /// As a capture's definitions block has it.
        1 definition: Vec<u8>,
    }

    Track { 1 thread_id: u64, 2 name: String, }

    Point { 1 track: u64, 2 time: Nanos, }

    Health {
        1 dropped: u64,
        2 waited: Nanos,
        3 cut_fields: u64,
        4 unfinished: u64,
        5 misnested: u64,
        6 bad_samples: u64,
        7 unreadable_bytes: u64,
        8 gaps: u64,
        9 untimed: u64,
        10 unread_counters: u64,
        11 abandoned: u64,
        12 misnested_rows: List<Name>,
        13 lost_waits: u64,
        14 lost_samples: u64,
        15 unobserved: u64,
        16 unplaced: u64,
    }

    Name {
        1 text: String,
    }

    Path { 1 parent: u64, 2 row: u64, 3 count: u64,
        4 total: Nanos,
        5 group: u64,
        /// This and the rest are as in `model::Step` and `model::Corrections`.
        6 is_adopted: bool,
        7 overlap: Nanos,
        8 listed_elsewhere: Nanos,
        9 left_behind: Nanos, }

    Statistics {
        /// The moment of their latest reset.
        1 since: Option<Nanos>,
        2 rows: List<Row>,
        3 markers: List<Markers>,
        4 counters: List<Counter>,
        5 allocations: List<Allocation>,
        /// Named allocations that there was no memory to list.
        6 unlisted: u64,
        7 waits: List<WaitSum>,
        /// Triples of a lock's address, a row, and how much speaks for its holding the lock.
        8 suspects: Vec<u64>,
        9 samples: List<StackSample>,
        10 drawn_calls: List<DrawnCall>,
        /// Samples that there was no memory for.
        11 samples_left_out: u64,
    }

    /// The totals of a row's calls.
    Row {
        1 row: u64,
        2 count: u64,
        3 unfinished: u64,
        /// With recursion counted once.
        4 total: Nanos,
        5 self_time: Nanos,
        /// With every call counted.
        6 sum: Nanos,
        7 min: Nanos,
        8 max: Nanos,
        /// Each duration, while there are few.
        9 durations: Vec<u64>,
        /// After that, pairs of the middle of a bucket and its count.
        10 buckets: Vec<u64>,
        /// How many leading bits the durations in one bucket share.
        11 bucket_bits: u64,
        12 polled: Option<Polled>,
        13 cancelled: u64,
        /// From the start of the first frame to the end of the last.
        14 frames: Option<Interval>,
        /// Pairs of a frame's number and its duration.
        15 slowest_frames: Vec<u64>,
        16 allocations: u64,
        17 allocated_bytes: u64,
        18 slowest: List<SlowCall>,
        19 oldest_open: Nanos,
        /// How many intervals between two entries make up the self time.
        20 intervals: u64,
        /// The durations of its polls, in `max` and the fields of durations and buckets.
        21 polls: List<Row>,
        22 never_entered: u64,
        23 never_entered_time: Nanos,
        /// The totals of each of its groups, which have `group` in place of `row`.
        24 groups: List<Row>,
        25 group: u64,
        /// As in [`Group::fields`].
        26 oldest_open_fields: Vec<u8>,
        27 waits: Option<RowWaits>,
    }

    SlowCall {
        1 start: Nanos,
        2 duration: Nanos,
        /// As in [`Group::fields`].
        3 fields: Vec<u8>,
        4 lacks_fields: bool,
        /// The part of its duration that was not in polls.
        5 idle: Nanos,
        6 causes: Option<CallCauses>,
        7 is_cancelled: bool,
    }

    /// Sums over the async calls of a row.
    Polled { 1 polling: Polling, 2 count: u64, 3 duration: Nanos, }

    Polling { 1 busy: Nanos, 2 polls: u64, 3 wake_delay: Nanos, 4 max_wake_delay: Nanos, }

    Interval { 1 start: Nanos, 2 end: Nanos, }

    Markers {
        1 row: u64,
        2 count: u64,
        /// Present if all have had the same one.
        3 message: Option<String>,
        /// Pairs of a group and its count.
        4 groups: Vec<u64>,
    }

    Counter {
        1 row: u64,
        2 samples: u64,
        3 sum: f64,
        4 min: Number,
        5 max: Number,
        6 last: Number,
        7 last_time: Nanos,
    }

    Number {
        /// 0 for unsigned, 1 for negative, 2 for a float.
        1 sort: u64,
        2 bits: u64,
    }

    /// A named allocation that is live.
    Allocation {
        1 id: u64,
        /// A row.
        2 device: u64,
        3 name: String,
        4 requested: u64,
        5 actual: u64,
        6 is_reused: bool,
    }

    Thread {
        1 track_id: u64,
        /// How many of its words have been read.
        2 position: u64,
        3 track: u64,
        /// The moment of its latest entry.
        4 latest: Nanos,
        /// The least time between two of its entries.
        5 step: Nanos,
        6 has_exited: bool,
        /// The serial number of its latest scope.
        7 begun: u64,
        /// That of the scope which a plain end closes.
        8 innermost: u64,
        /// Its stack, outermost first.
        9 open: List<Open>,
        /// Scopes that outlived their parents, and have left the stack.
        10 parked: List<Open>,
        /// Pairs of a row and its credit: the time that this thread's scopes have added to the row's total.
        11 credits: Vec<u64>,
        /// Scopes and span entries that a poll left open, suspended until the call's next poll.
        12 suspended: List<Open>,
        13 suspensions: List<Suspension>,
        /// The tick of the entry at which it waits for other threads.
        14 waits_at: Option<u64>,
        /// Its entries from there on.
        15 runs: List<Run>,
        16 adoptions: List<Adoption>,
        /// The latest span at each depth, from which its run's next spans are guessed.
        17 span_ids: Vec<u64>,
        18 span_depth: u64,
        /// The span of the record at which it waits, if the record's first half has been read.
        19 made_span: Option<u64>,
    }

    /// Work that a thread is doing for a parent from elsewhere.
    Adoption {
        /// How many were open on its stack when it began.
        1 depth: u64,
        2 path: u64,
        /// The time in the children of the innermost of those, at that moment.
        3 children_before: Nanos,
    }

    Key {
        /// 0 for a scope's serial number, 1 for a future's call, 2 for a span.
        1 sort: u64,
        2 id: u64,
    }

    /// A scope, a poll or an entry of a span that has not ended.
    Open {
        1 key: Key,
        2 site: u64,
        3 row: u64,
        4 start: Nanos,
        /// The serial number of the scope that was innermost before it.
        5 outer: u64,
        6 overhangs: bool,
        7 path: u64,
        /// The time in its children.
        8 children: Nanos,
        9 children_end: Nanos,
        /// Its row's credit when it began.
        10 credit_before: Nanos,
        11 fields: Vec<u8>,
        12 frame: Option<u64>,
        13 operator: Option<Operator>,
        14 wake_delay: Nanos,
        15 reentries: u64,
        /// What it ran before it was last suspended.
        16 earlier: Times,
        /// The part of `children` that went to a parent which ended early.
        17 passed_up: Nanos,
        18 group: u64,
        /// The time in calls of its group inside it.
        19 in_group: Nanos,
        /// Whether it is a span's entry that counts as a call.
        20 is_entry: bool,
        /// Whether it has outlasted a call of its row that began before it.
        21 crosses_own_row: bool,
        /// The path around it on the stack, if it is listed under another.
        22 displaced: Option<u64>,
        /// How many entries have been recorded directly inside it.
        23 inner_entries: u64,
        /// When it began, if it has been suspended since.
        24 first_start: Option<Nanos>,
        25 causes: Option<CallCauses>,
    }

    Times { 1 duration: Nanos, 2 self_time: Nanos,
        3 total: Nanos,
        4 intervals: u64, }

    /// What the latest poll of a call left open, innermost first.
    Suspension { 1 call: u64, 2 keys: List<Key>, }

    /// Entries as a capture's events block has them.
    Run { 1 after_gap: bool, 2 latest_tick: u64, 3 site_bits: u64, 4 entries: Vec<u8>, }

    Call {
        1 key: Key,
        2 site: u64,
        3 row: u64,
        4 made: Point,
        5 first_run: Option<Point>,
        6 latest_run: Option<Point>,
        7 latest_end: Nanos,
        /// How many of its polls or entries have begun and not ended.
        8 running: u64,
        9 polling: Polling,
        10 self_time: Nanos,
        /// Whether it is inside another of its row: `enclosing`, or else a scope.
        11 is_enclosed: bool,
        12 enclosing: Option<Key>,
        /// What scopes of its row inside it have added to the total.
        13 credited_inside: Nanos,
        /// What nested calls of the same row add to the total if this call never finishes.
        14 deferred_total: Nanos,
        // 15 is no longer used.
        16 fields: Vec<u8>,
        17 first_entry: Option<FirstEntry>,
        18 frame: Option<u64>,
        19 parent: Option<Point>,
        /// The spans that it follows from.
        20 causes: Vec<u64>,
        21 group: u64,
        /// As `deferred_total`, for its group.
        22 deferred_group_total: Nanos,
        /// The part of its busy time that was inside another call of its row. Where it is missing, that
        /// is all of it if `is_enclosed`.
        23 nested_busy: Option<Nanos>,
        /// Whether its latest poll or entry began inside another call of its row.
        24 is_nested: bool,
        /// The durations of the polls that the statistics do not have yet.
        25 polls: Vec<u64>,
        26 intervals: u64,
        /// The path of its latest poll or entry.
        27 path: Option<u64>,
        /// Its explicit parent, or zero; and the path of that span.
        28 parent_span: u64,
        29 parent_path: u64,
        30 woken: Option<Nanos>,
        /// As `nested_busy` and `is_nested`, for its group.
        31 nested_group_busy: Nanos,
        32 is_nested_in_group: bool,
        /// The span that it keeps open, or zero.
        33 keeps_open: u64,
        /// Whether a span that keeps it open has run outside it since its only entry.
        34 is_outlived: bool,
        35 observed: Option<CallCauses>,
    }

    /// A span's only entry so far, which is not drawn yet.
    FirstEntry {
        1 start: Point,
        2 duration: Nanos,
        /// 0 for a scope at the depth `number`, 2 for the frame `number`, 4 for a lane of its own.
        3 shape: u64,
        4 number: u64,
    }

    TaskId { 1 id: u64, 2 start: Point, }

    Task { 1 start: Point, 2 site: u64, 3 frame: Option<u64>, 4 children: Nanos, 5 credit_before: Nanos, }

    TaskCredits {
        1 track: u64,
        /// As [`Thread::credits`], for tasks.
        2 credits: Vec<u64>,
    }

    /// The number and the moment of a counter's latest change.
    CounterChange { 1 row: u64, 2 change: u64, 3 time: Nanos, }

    Frame { 1 row: u64, 2 number: u64, 3 start: Nanos, 4 track: u64, }

    Gpus {
        /// The end of the latest work.
        1 latest: Nanos,
        /// How many GPU scopes were queued for timing by events, and how many of them were timed or given up.
        2 queued: u64,
        3 settled: u64,
        4 is_held_back: bool,
    }

    /// One that is still open has only the fields up to `unread_events`.
    Operator {
        1 frame: Option<Frame>,
        2 is_nested: bool,
        3 name: String,
        4 inputs: List<Operand>,
        5 output: Option<Operand>,
        6 bytes: Option<u64>,
        7 flops: Option<u64>,
        8 events: List<EventCount>,
        9 unread_events: u64,
        10 row: u64,
        11 start: Nanos,
        12 end: Nanos,
        13 tracks: Vec<u64>,
        14 times: Times,
        /// Present if its own call is a frame.
        15 as_frame: Option<Frame>,
        16 group: u64,
        /// Its output has been freed, so no later piece belongs to it.
        40 is_freed: bool,
    }

    Operand { 1 identity: u64, 2 extent: u64, 3 shape: Vec<u64>, }

    EventCount { 1 name: String, 2 count: u64, 3 bytes_each: Option<u64>, 4 summed_rate: f64, }
}
