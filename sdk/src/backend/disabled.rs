//! The back end of a build in which nothing records. Every type is empty and every function does
//! nothing, but programs are checked just as they are against the real one.

pub(crate) mod api {
    use core::marker::PhantomData;

    /// An open scope. In this build it is empty.
    #[must_use = "the scope ends when its guard is dropped"]
    #[derive(Debug)]
    pub struct Guard(pub(super) PhantomData<*const ()>);

    // So that `drop(guard)` and borrows mean the same in both builds.
    impl Drop for Guard {
        #[inline(always)]
        fn drop(&mut self) {}
    }

    /// A named place in the program. In this build it is empty.
    #[derive(Debug)]
    pub struct Site(());

    #[doc(hidden)]
    impl Site {
        pub const fn new(_: tickscope_core::SiteInfo) -> Self {
            Self(())
        }

        #[inline(always)]
        pub const fn is_enabled(&self) -> bool {
            false
        }
    }
}

#[allow(missing_docs, reason = "each mirrors the item of its name in `tickscope_layers`")]
pub(crate) mod hooks {
    use core::marker::PhantomData;
    use core::pin::Pin;
    use core::task::{Context, Poll};

    use tickscope_core::value::{Number, Value};

    use super::api::{Guard, Site};

    #[inline(always)]
    pub const fn no_scope() -> Guard {
        Guard(PhantomData)
    }

    #[inline(always)]
    pub const fn scope(_: &Site) -> Guard {
        no_scope()
    }

    #[inline(always)]
    pub const fn scope_with(_: &Site, _: &[Value<'_>]) -> Guard {
        no_scope()
    }

    #[inline(always)]
    pub const fn call_fields(_: &Site, _: &[Value<'_>]) {}

    #[inline(always)]
    pub const fn marker(_: &Site, _: &[Value<'_>]) {}

    #[inline(always)]
    pub const fn counter(_: &Site, _: Number) {}

    #[inline(always)]
    pub const fn api_call(_: &Site) -> Call {
        Call
    }

    #[derive(Debug)]
    pub struct Operator(PhantomData<*const ()>);

    impl Operator {
        #[inline(always)]
        pub const fn skipped(_: &Site) -> Self {
            Self(PhantomData)
        }

        #[inline(always)]
        pub fn begin(
            site: &Site,
            _: [Value<'_>; 3],
            _: impl IntoIterator<Item: core::borrow::Borrow<crate::Operand>>,
        ) -> Self {
            Self::skipped(site)
        }

        #[inline(always)]
        pub const fn is_recorded(&self) -> bool {
            false
        }

        #[inline(always)]
        pub const fn end(self, _: Option<crate::Operand>) {}
    }

    #[derive(Debug)]
    pub struct Call;

    impl Call {
        #[inline(always)]
        pub const fn new(_: &Site) -> Self {
            Self
        }

        #[inline(always)]
        pub const fn set_up(&mut self) -> Guard {
            no_scope()
        }

        #[inline(always)]
        pub fn poll<F: Future>(
            &mut self,
            future: Pin<&mut F>,
            context: &mut Context<'_>,
        ) -> Poll<F::Output> {
            future.poll(context)
        }

        #[inline(always)]
        pub const fn finish(self) {}

        #[inline(always)]
        pub const fn note_iterator(&self) {}
    }

    pub trait Rebox {
        fn rebox(self, call: Call) -> Self;
    }
}
