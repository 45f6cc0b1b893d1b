//! Profiling any stream or iterator.

use core::future::poll_fn;
use core::iter::FusedIterator;
use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};

use futures_core::{FusedStream, Stream};

use crate::Site;
use crate::backend::hooks::Call;

/// A call that has not reached its last item. To drop a sequence before that is no cancellation.
#[derive(Debug)]
struct Unexhausted(Option<Call>);

impl Drop for Unexhausted {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = self.0.take() {
            call.finish();
        }
    }
}

impl Unexhausted {
    /// Records `step` as one poll of the call, and as its last if the result `is_last`.
    #[inline]
    fn poll<R>(
        &mut self,
        context: &mut Context<'_>,
        step: impl FnOnce(&mut Context<'_>) -> R,
        is_last: fn(&R) -> bool,
    ) -> R {
        let Some(call) = &mut self.0 else { return step(context) };
        let (mut step, mut result) = (Some(step), None);
        let once = poll_fn(|context| {
            result = step.take().map(|step| step(context));
            if result.as_ref().is_none_or(is_last) { Poll::Ready(()) } else { Poll::Pending }
        });
        if call.poll(pin!(once), context).is_ready() {
            self.0 = None;
        }
        result.expect("a call polls its future once")
    }

    #[inline]
    fn step<R>(&mut self, step: impl FnOnce() -> R, is_last: fn(&R) -> bool) -> R {
        self.poll(&mut Context::from_waker(Waker::noop()), |_| step(), is_last)
    }
}

pin_project_lite::pin_project! {
    /// A stream whose polls are recorded as one call. [`StreamExt::profiled`] makes one.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless they are polled"]
    pub struct ProfiledStream<S> {
        #[pin]
        stream: S,
        call: Unexhausted,
    }
}

impl<S: Stream> Stream for ProfiledStream<S> {
    type Item = S::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let this = self.project();
        let step = |context: &mut Context<'_>| this.stream.poll_next(context);
        this.call.poll(context, step, |poll| matches!(poll, Poll::Ready(None)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.stream.size_hint()
    }
}

impl<S: FusedStream> FusedStream for ProfiledStream<S> {
    fn is_terminated(&self) -> bool {
        self.stream.is_terminated()
    }
}

/// Wraps the stream of a call that may already have started.
#[inline(always)]
pub const fn profiled_stream<S: Stream>(stream: S, call: Call) -> ProfiledStream<S> {
    ProfiledStream { stream, call: Unexhausted(Some(call)) }
}

/// Adds [`profiled`](StreamExt::profiled) to every stream.
pub trait StreamExt: Stream + Sized {
    /// Records this stream as one call of `site`, from its first poll until it ends or is dropped.
    #[inline]
    fn profiled(self, site: &'static Site) -> ProfiledStream<Self> {
        profiled_stream(self, Call::new(site))
    }
}

impl<S: Stream> StreamExt for S {}

/// An iterator whose steps are recorded as the polls of one call. [`IteratorExt::profiled`] makes one.
#[derive(Debug)]
#[must_use = "iterators do nothing unless they are consumed"]
pub struct ProfiledIterator<I> {
    iterator: I,
    call: Steps,
}

/// The call of an iterator.
#[derive(Debug)]
struct Steps {
    call: Unexhausted,
    has_begun: bool,
}

impl Steps {
    #[inline]
    fn step<R>(&mut self, step: impl FnOnce() -> R, is_last: fn(&R) -> bool) -> R {
        if !core::mem::replace(&mut self.has_begun, true) {
            self.call.0.iter().for_each(Call::note_iterator);
        }
        self.call.step(step, is_last)
    }
}

// The methods that skip items are passed on, since many iterators do them in constant time.
impl<I: Iterator> Iterator for ProfiledIterator<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.call.step(|| self.iterator.next(), Option::is_none)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.iterator.size_hint()
    }

    fn nth(&mut self, skipped: usize) -> Option<I::Item> {
        self.call.step(|| self.iterator.nth(skipped), Option::is_none)
    }

    fn count(mut self) -> usize {
        self.call.step(|| self.iterator.count(), |_| true)
    }

    fn last(mut self) -> Option<I::Item> {
        self.call.step(|| self.iterator.last(), |_| true)
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for ProfiledIterator<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I::Item> {
        self.call.step(|| self.iterator.next_back(), Option::is_none)
    }

    fn nth_back(&mut self, skipped: usize) -> Option<I::Item> {
        self.call.step(|| self.iterator.nth_back(skipped), Option::is_none)
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for ProfiledIterator<I> {}

impl<I: FusedIterator> FusedIterator for ProfiledIterator<I> {}

/// Wraps the iterator of a call that may already have started.
#[inline(always)]
pub const fn profiled_iterator<I: Iterator>(iterator: I, call: Call) -> ProfiledIterator<I> {
    ProfiledIterator { iterator, call: Steps { call: Unexhausted(Some(call)), has_begun: false } }
}

/// Adds [`profiled`](IteratorExt::profiled) to every iterator.
pub trait IteratorExt: Iterator + Sized {
    /// Records this iterator as one call of `site`, from its first step until it ends or is dropped.
    ///
    /// ```
    /// use tickscope::{IteratorExt, site};
    ///
    /// let words = "two words".split(' ').profiled(site!("split"));
    /// assert_eq!(words.count(), 2);
    /// ```
    #[inline]
    fn profiled(self, site: &'static Site) -> ProfiledIterator<Self> {
        profiled_iterator(self, Call::new(site))
    }
}

impl<I: Iterator> IteratorExt for I {}
