//! Odd but legal Rust, compiled once as it is and once under `#[profile]`.

twice! {
use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::future::{Future, ready};
use std::panic::Location;
use std::pin::Pin;

use ::tickscope::profile;
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::BoxFuture;

thread_local!(static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

#[profile(skip)]
fn note(value: impl Debug) {
    SEEN.with_borrow_mut(|seen| seen.push(format!("{value:?}")));
}

/// Notes when it is dropped.
struct Loud(&'static str);

impl Drop for Loud {
    fn drop(&mut self) {
        note(self.0);
    }
}

impl Loud {
    fn len(&self) -> usize {
        self.0.len()
    }

    async fn consume(self, _: Loud, _last: Loud) {
        let _local = Loud("local");
    }

    fn consume_early(self, _: Loud, _last: Loud) -> impl Future<Output = ()> {
        note("before the future");
        ready(())
    }

    async fn rename(mut self: Pin<&mut Self>, name: &'static str) -> &'static str {
        std::mem::replace(&mut self.0, name)
    }
}

/// A local module must not be taken for the crate.
mod tickscope {
    pub(super) fn inside() -> u8 {
        1
    }
}

fn nested_opaque(limit: u8) -> Result<impl Iterator<Item = u8>, Box<dyn Error>> {
    Ok(0.."3".parse::<u8>()?.min(limit))
}

fn reborrow<T>(values: &mut [T]) -> &mut T {
    &mut values[0]
}

fn coerced(early: bool) -> Box<dyn Debug> {
    if early {
        return Box::new("early");
    }
    Box::new(2)
}

fn r#match((r#type, [first, ..]): (u8, [u8; 2]), &last: &u8) -> u8 {
    r#type + first + last
}

fn never() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

unsafe extern "C" fn foreign(pointer: *const u8) -> u8 {
    // SAFETY: the caller gives a valid pointer.
    unsafe { *pointer }
}

#[track_caller]
fn caller() -> u32 {
    Location::caller().line()
}

#[track_caller]
fn caller_of_future() -> impl Future<Output = u32> {
    ready(Location::caller().line())
}

fn starts_with_items() -> u8 {
    #![allow(clippy::let_and_return)]
    const TWO: u8 = 2;
    let two = TWO;
    two
}

fn drop_order(_first: Loud, (_, _bound): (Loud, Loud), _: Loud) -> usize {
    let _local = Loud("local");
    Loud("temporary").len()
}

async fn async_drop_order(_first: Loud, (_, _bound): (Loud, Loud), _: Loud, moved: Loud, keep: bool) -> usize {
    let _local = Loud("local");
    if !keep {
        drop(moved);
    }
    Loud("temporary").len()
}

async fn borrows_in_its_tail(cell: RefCell<u8>) -> u8 {
    *cell.borrow()
}

async fn async_coerced(early: bool) -> Result<Box<dyn Debug>, Box<dyn Error>> {
    if early {
        return Ok(Box::new("x".parse::<u8>()?));
    }
    Ok(Box::new("late"))
}

async fn async_opaque<T: Display>(mut count: u8, value: &T) -> Option<impl Display + '_> {
    count = count.checked_sub(1)?;
    (count > 0).then_some(value)
}

async fn async_reborrow(values: &mut Vec<u8>, #[cfg(any())] _gone: u8) -> &mut [u8] {
    values.push(1);
    values
}

async fn async_never() -> ! {
    never()
}

async fn endless() -> u8 {
    loop {
        std::future::pending::<()>().await;
    }
}

/// `Cell` is `Send` but not `Sync`, so a wrapper that borrowed it would not be `Send`.
async fn stays_send(cell: Cell<u8>) -> u8 {
    ready(()).await;
    cell.get()
}

fn stays_unpin_and_clone() -> impl Future<Output = u8> + Unpin + Clone {
    ready(4)
}

fn inferred_from_the_signature() -> impl Future<Output = Vec<u8>> + Unpin {
    ready(Default::default())
}

macro_rules! leave_with {
    ($value:expr) => {
        return ready($value)
    };
}

fn returns_in_a_macro(values: &mut [u8]) -> impl Future<Output = &mut u8> {
    if values.len() > 1 {
        leave_with!(&mut values[1]);
    }
    ready(&mut values[0])
}

fn eager<'a>(text: &'a str, _argument: Loud) -> Pin<Box<dyn Future<Output = &'a str> + 'a>> {
    note("eager");
    Box::pin(async move { text })
}

/// Nothing says that `T` outlives the box.
fn passed_on<'a, T>(future: BoxFuture<'a, T>) -> BoxFuture<'a, T> {
    future
}

async fn higher_ranked() -> Box<dyn Fn(&str) -> &str> {
    Box::new(|text| text.trim())
}

macro_rules! boxed_debug {
    () => { Box<dyn Debug> };
}

async fn typed_by_a_macro(first: bool) -> boxed_debug!() {
    if first { Box::new(1) } else { Box::new("second") }
}

#[allow(non_snake_case)]
async fn unit_pattern<T>(std::marker::PhantomData: std::marker::PhantomData<T>, Square: Square) {}

struct Square;

trait Located {
    #[track_caller]
    fn line(&self) -> impl Future<Output = u32>;
}

impl Located for Square {
    fn line(&self) -> impl Future<Output = u32> {
        let line = Location::caller().line();
        async move { line }
    }
}

fn ends_in_generics() -> Option<u8> {
    None::<u8>
}

type BoxFutureInName = u8;

fn only_named_like_a_future() -> BoxFutureInName {
    6
}

trait Shape {
    fn sides(&self) -> u8;

    fn doubled(&self) -> u8 {
        2 * self.sides()
    }

    async fn later(&self) -> u8 {
        self.sides()
    }
}

#[async_trait::async_trait]
trait Remote: Sync {
    async fn call(&self, (left, right): (u8, u8)) -> u8 {
        left + right
    }
}

struct Polygon<const SIDES: u8>;

impl Shape for Polygon<{ 1 + 2 }> {
    fn sides(&self) -> u8 {
        3
    }
}

impl<const SIDES: u8> Remote for Polygon<SIDES> {}

#[profile(skip)]
pub fn observe() -> Vec<String> {
    fn send<F: Future + Send>(future: F) -> F {
        future
    }
    let pair = || (Loud("unbound"), Loud("bound"));

    note((tickscope::inside(), nested_opaque(2).map(Iterator::count).ok(), reborrow(&mut [7]), coerced(true), coerced(false)));
    // SAFETY: the pointer is to a live byte.
    note((r#match((1, [2, 0]), &3), unsafe { foreign(&9) }, starts_with_items()));
    note((caller() == line!(), block_on(caller_of_future()) == line!()));
    note([std::panic::catch_unwind(never).is_err(), std::panic::catch_unwind(|| block_on(async_never())).is_err()]);

    note(drop_order(Loud("first"), pair(), Loud("wild")));
    for keep in [false, true] {
        note(block_on(async_drop_order(Loud("first"), pair(), Loud("wild"), Loud("moved"), keep)));
    }
    drop(async_drop_order(Loud("first"), pair(), Loud("wild"), Loud("never polled"), true));
    block_on(Loud("self").consume(Loud("wild"), Loud("last")));
    let made = Loud("self").consume_early(Loud("wild"), Loud("last"));
    note("made");
    block_on(made);
    note(block_on(Pin::new(&mut Loud("old")).rename("new")));

    note((block_on(borrows_in_its_tail(RefCell::new(5))), block_on(async_coerced(true)), block_on(async_coerced(false))));
    note((block_on(async_opaque(2, &8)).map(|shown| shown.to_string()), block_on(async_reborrow(&mut vec![]))));
    note((endless().now_or_never(), block_on(send(stays_send(Cell::new(3))))));
    note((block_on(&mut stays_unpin_and_clone().clone()), block_on(&mut inferred_from_the_signature())));
    note(block_on(returns_in_a_macro(&mut [1, 2])));
    let future = eager("text", Loud("argument"));
    note("made");
    note((block_on(future), block_on(passed_on(ready(1).boxed())), only_named_like_a_future()));

    note((Polygon::<3>.doubled(), block_on(Polygon::<3>.later()), block_on(send(Polygon::<1>.call((1, 2))))));
    note((block_on(higher_ranked())(" a "), block_on(typed_by_a_macro(false)), ends_in_generics()));
    note((block_on(unit_pattern::<u8>(std::marker::PhantomData, Square)), block_on(Square.line()) == line!()));
    SEEN.take()
}
}
