//! Captures that are put together by hand, so that every time in them is known exactly.

mod batches;
mod builder;
mod checkpoints;
mod damage;
mod graphs;
mod groups;
mod limits;
mod random;
mod ranks;
mod schedules;
mod spans;
mod times;
mod untidy;
