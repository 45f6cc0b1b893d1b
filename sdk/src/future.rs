//! Profiling any future.

use core::pin::Pin;
use core::task::{Context, Poll};

use crate::Site;
use crate::backend::hooks::Call;

pin_project_lite::pin_project! {
    /// A future whose polls are recorded as one call. [`FutureExt::profiled`] makes one.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Profiled<F> {
        // First, so that a cancelled call ends after its future has been dropped.
        #[pin]
        future: F,
        call: Call,
    }
}

impl<F: Future> Future for Profiled<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.call.poll(this.future, context)
    }
}

/// Wraps the future of a call that may already have started.
#[inline(always)]
pub const fn profiled<F: Future>(future: F, call: Call) -> Profiled<F> {
    Profiled { future, call }
}

/// Adds [`profiled`](FutureExt::profiled) to every future.
pub trait FutureExt: Future + Sized {
    /// Records this future as one call of `site`, from its first poll until it is ready or dropped.
    ///
    /// ```
    /// use tickscope::{FutureExt, site};
    ///
    /// # async fn fetch(url: &str) {}
    /// # async fn example() {
    /// fetch("/index.html").profiled(site!("fetch")).await;
    /// # }
    /// ```
    #[inline]
    fn profiled(self, site: &'static Site) -> Profiled<Self> {
        profiled(self, Call::new(site))
    }
}

impl<F: Future> FutureExt for F {}
