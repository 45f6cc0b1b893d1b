//! Listing work on other threads under the call that started it.

use crate::backend::handles;

/// A place in one thread's calls, which other threads can work under.
///
/// The call tree and the flame graph then list their work below that place, and not as roots. Tables stay
/// the same.
///
/// ```
/// use tickscope::{Parent, scope};
///
/// scope!("prove");
/// let parent = Parent::current();
/// std::thread::scope(|threads| {
///     threads.spawn(|| parent.run(|| { scope!("round"); }));
/// });
/// ```
///
/// With rayon: `items.par_iter().for_each_with(Parent::current(), |parent, item| parent.run(|| work(item)))`.
#[derive(Clone, Copy, Debug)]
pub struct Parent(handles::Parent);

impl Parent {
    /// The scope, span or poll that is innermost on this thread.
    #[inline]
    #[must_use]
    pub fn current() -> Self {
        Self(handles::Parent::current())
    }

    /// Runs `work` here, and lists what it records under the parent.
    #[inline]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let _adoption = self.0.adopt();
        work()
    }
}

/// Has `job` run under the current [`Parent`], on whichever thread takes it.
///
/// ```
/// # fn compress() {}
/// std::thread::spawn(tickscope::carry(|| compress())).join().unwrap();
/// ```
#[inline]
pub fn carry<R, F: FnOnce() -> R>(job: F) -> impl FnOnce() -> R {
    let parent = Parent::current();
    move || parent.run(job)
}
