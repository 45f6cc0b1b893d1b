//! The back end of firmware. Handles, whose names are known only at run time, record nothing.

pub(crate) mod api {
    use core::marker::PhantomData;

    use tickscope_core::firmware::Ticket;

    pub use crate::backend::link::Site;

    /// An open scope.
    #[must_use = "the scope ends when its guard is dropped"]
    #[derive(Debug)]
    pub struct Guard(pub(super) Ticket, pub(super) PhantomData<*const ()>);

    impl Drop for Guard {
        #[inline(always)]
        fn drop(&mut self) {
            crate::backend::link::end(self.0);
        }
    }

    /// A `&'static Site`. The reader takes a function's whole path from the static's symbol.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __site {
        (($kind:ident $domain:tt [fn $function:literal] $($budget:literal)?) $keys:tt) => {
            $crate::__site!(@static $kind $domain [$($budget)?] [true false] $function, $keys)
        };
        (($kind:ident $domain:tt [fn = $name:expr] $($budget:literal)?) $keys:tt) => {
            $crate::__site!(@static $kind $domain [$($budget)?] [false true] $name, $keys)
        };
        (($kind:ident $domain:tt [$name:expr] $($budget:literal)?) $keys:tt) => {
            $crate::__site!(@static $kind $domain [$($budget)?] [false false] $name, $keys)
        };
        (@static $kind:ident [$($domain:expr)?] [$($budget:literal)?] [$is_function:literal $is_renamed:literal] $name:expr, $keys:tt) => {{
            const __TICKSCOPE_DESCRIPTION: $crate::__private::Description<'static, &[&::core::primitive::str]> =
                $crate::__private::Description {
                    kind: $crate::__private::Kind::$kind,
                    is_function: $is_function,
                    is_renamed: $is_renamed,
                    line: ::core::line!(),
                    name: $name,
                    domain: [$($domain,)? ""][0],
                    module: ::core::module_path!(),
                    file: ::core::file!(),
                    keys: &$keys,
                    budget: $crate::__private::Nanos([$($budget,)? 0][0]),
                };
            #[unsafe(link_section = ".tickscope.descriptions")]
            static __TICKSCOPE_BYTES: [::core::primitive::u8; __TICKSCOPE_DESCRIPTION.encoded_len()] =
                __TICKSCOPE_DESCRIPTION.encode();
            #[unsafe(link_section = ".tickscope.sites")]
            static __TICKSCOPE_SITE: $crate::Site = $crate::Site::new(&__TICKSCOPE_BYTES[0]);
            &__TICKSCOPE_SITE
        }};
    }
}

#[allow(missing_docs, reason = "each mirrors the item of its name in `tickscope_layers`")]
pub(crate) mod hooks {
    use core::borrow::Borrow;
    use core::marker::PhantomData;
    use core::pin::Pin;
    use core::task::{Context, Poll};

    use tickscope_core::firmware::payload::{self, AddFormatted, Payload, Step};
    pub use tickscope_core::firmware::site::{Description, StoredInstallation};
    pub use tickscope_core::firmware::{Outbox, Ring, Ticket};
    use tickscope_core::value::{Number, Value};

    use super::api::{Guard, Site};
    use crate::Operand;
    use crate::backend::link;
    pub use crate::backend::link::Sink;
    pub use crate::backend::processor::{Cores, ThisProcessor, installation};

    #[inline(always)]
    const fn guard(ticket: Ticket) -> Guard {
        Guard(ticket, PhantomData)
    }

    /// Folds to a constant, so that a few fields with no `%` or `?` do not link `core::fmt`.
    #[inline(always)]
    fn formatter_for(values: &[Value<'_>]) -> Option<AddFormatted> {
        // A loop would be kept when optimising for size.
        let (first, rest) = values.split_at(values.len().min(4));
        let is_formatted = matches!(first, [Value::Display(_) | Value::Debug(_), ..])
            || matches!(first, [_, Value::Display(_) | Value::Debug(_), ..])
            || matches!(first, [_, _, Value::Display(_) | Value::Debug(_), ..])
            || matches!(first, [_, _, _, Value::Display(_) | Value::Debug(_)]);
        (is_formatted || !rest.is_empty()).then_some(Payload::add_formatted)
    }

    /// Not inlined, so that the payload is off the stack before the scope's work begins.
    #[inline(never)]
    fn record_fields(
        site: &Site,
        (step, opens): (Step, bool),
        values: &[Value<'_>],
        formatter: Option<AddFormatted>,
    ) -> Ticket {
        let fill = |payload: &mut Payload| payload.add_fields(values, formatter);
        Payload::with(step, fill, |payload| link::record(site, payload, opens))
    }

    #[inline(always)]
    pub const fn no_scope() -> Guard {
        guard(Ticket::NONE)
    }

    #[inline(always)]
    pub fn scope(site: &Site) -> Guard {
        guard(link::begin(site))
    }

    #[inline(always)]
    pub fn scope_with(site: &Site, values: &[Value<'_>]) -> Guard {
        guard(record_fields(site, (Step::Own, true), values, formatter_for(values)))
    }

    #[inline(always)]
    pub fn call_fields(site: &Site, values: &[Value<'_>]) {
        record_fields(site, (Step::Fields, false), values, formatter_for(values));
    }

    #[inline(always)]
    pub fn marker(site: &Site, values: &[Value<'_>]) {
        if values.is_empty() {
            link::record(site, &[], false);
        } else {
            record_fields(site, (Step::Own, false), values, formatter_for(values));
        }
    }

    #[inline(always)]
    pub fn counter(site: &Site, number: Number) {
        #[inline(never)]
        fn sample(site: &Site, parts: (u8, u64)) {
            payload::with_sample(parts, |payload| link::record(site, payload, false));
        }
        sample(site, payload::number_parts(number));
    }

    /// An API call is a plain scope here; it keeps no counters.
    #[inline(always)]
    pub const fn api_call(_: &Site) {}

    #[derive(Debug)]
    pub struct Operator {
        site: &'static Site,
        scope: Guard,
    }

    /// Adds an operator's name and figures. Most have none, and then need not link this.
    type AddFigures<'a> = (
        fn(&mut Payload, &[Value<'_>], Option<AddFormatted>),
        &'a [Value<'a>; 3],
        Option<AddFormatted>,
    );

    /// Begins an operator with its inputs, or gives the output of one that has ended.
    #[inline(never)]
    fn record_operands(
        site: &Site,
        step: Step,
        add_operands: &mut dyn FnMut(&mut Payload),
        figures: Option<AddFigures<'_>>,
    ) -> Ticket {
        let fill = |payload: &mut Payload| {
            add_operands(payload);
            payload.end_operands();
            if let Some((add, values, formatter)) = figures {
                add(payload, values, formatter);
            }
        };
        Payload::with(step, fill, |payload| link::record(site, payload, step == Step::Own))
    }

    impl Operator {
        #[inline(always)]
        pub const fn skipped(site: &'static Site) -> Self {
            Self { site, scope: no_scope() }
        }

        #[inline(always)]
        pub fn begin(
            site: &'static Site,
            values: [Value<'_>; 3],
            inputs: impl IntoIterator<Item: Borrow<Operand>>,
        ) -> Self {
            let figures: Option<AddFigures<'_>> = match values {
                [Value::Absent, Value::Absent, Value::Absent] => None,
                _ => Some((Payload::add_fields, &values, formatter_for(&values))),
            };
            let mut inputs = inputs.into_iter();
            let add_inputs = &mut |payload: &mut Payload| {
                inputs.by_ref().for_each(|input| payload.add_operand(input.borrow()));
            };
            let ticket = record_operands(site, Step::Own, add_inputs, figures);
            Self { site, scope: guard(ticket) }
        }

        #[inline(always)]
        pub fn is_recorded(&self) -> bool {
            self.scope.0 != Ticket::NONE
        }

        /// The scope ends first, so that sending the output is no part of its time.
        #[inline(always)]
        pub fn end(self, output: Option<Operand>) {
            let Self { site, scope } = self;
            drop(scope);
            if let Some(output) = &output {
                record_output(site, output);
            }
        }
    }

    #[inline(never)]
    fn record_output(site: &Site, output: &Operand) {
        record_operands(site, Step::Output, &mut |payload| payload.add_operand(output), None);
    }

    /// An async call, which is known by its first event that was recorded.
    #[derive(Debug)]
    pub struct Call {
        site: &'static Site,
        first: Ticket,
    }

    impl Call {
        #[inline(always)]
        pub const fn new(site: &'static Site) -> Self {
            Self { site, first: Ticket::NONE }
        }

        #[inline(never)]
        fn record(&self, step: Step, opens: bool) -> Ticket {
            payload::with_step(step, self.first.position(), |payload| {
                link::record(self.site, payload, opens)
            })
        }

        fn run(&mut self, step: Step) -> Guard {
            let ticket = self.record(step, true);
            if self.first == Ticket::NONE {
                self.first = ticket;
            }
            guard(ticket)
        }

        fn end(&mut self, step: Step) {
            if self.first != Ticket::NONE {
                self.record(step, false);
                self.first = Ticket::NONE;
            }
        }

        #[inline(always)]
        pub fn set_up(&mut self) -> Guard {
            self.run(Step::SetUp)
        }

        #[inline(always)]
        pub fn poll<F: Future>(
            &mut self,
            future: Pin<&mut F>,
            context: &mut Context<'_>,
        ) -> Poll<F::Output> {
            let polling = self.run(Step::Poll);
            let progress = future.poll(context);
            drop(polling);
            if progress.is_ready() {
                self.end(Step::Finish);
            }
            progress
        }

        #[inline(always)]
        pub fn finish(mut self) {
            self.end(Step::Finish);
        }

        #[inline(always)]
        pub const fn note_iterator(&self) {}
    }

    impl Drop for Call {
        #[inline(always)]
        fn drop(&mut self) {
            self.end(Step::Cancel);
        }
    }

    /// Nothing has it, since there may be no allocator: only the making of a boxed future is timed.
    pub trait Rebox {
        fn rebox(self, call: Call) -> Self;
    }
}
