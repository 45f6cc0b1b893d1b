//! The attribute changes nothing but time.

#![allow(unsafe_code, reason = "unsafe functions are among those tested")]

use futures::executor::block_on;
use tickscope::{profile, Config};

macro_rules! twice {
    ($($items:tt)*) => {
        pub mod plain { $($items)* }
        #[crate::reexporter::profiler::profile(crate = crate::reexporter::profiler)]
        pub mod profiled { $($items)* }
    };
}

mod functions;

mod reexporter {
    pub use tickscope as profiler;
}

#[test]
fn results_and_drop_order_are_the_same_off_and_on() {
    let expected = functions::plain::observe();
    assert_eq!(functions::profiled::observe(), expected);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    let session = Config::new().output(&path).quiet(true).start().unwrap();
    assert_eq!(functions::profiled::observe(), expected);
    session.finish().unwrap();

    let table = std::fs::read_to_string(path).unwrap();
    for row in [
        "Loud::drop,scope",
        "Shape::doubled,scope,1",
        "Remote::call,async,1",
        "passed_on,async,1",
        "never,scope,2",
    ] {
        assert!(table.contains(&format!("::{row},")), "no {row} in:\n{table}");
    }
    assert!(!table.contains("::plain::"));
}

struct Generated;

macro_rules! generate {
    (#[$attribute:meta] $name:ident, $factor:expr, $argument:ident => $body:block, $method:item) => {
        #[$attribute]
        fn $name() -> u8 {
            $factor * 10
        }

        #[$attribute]
        fn with_inner_attribute() -> u8 {
            #![allow(clippy::precedence)]
            $factor * 10
        }

        #[$attribute]
        async fn from_block($argument: u8) -> u8 $body

        #[$attribute]
        impl Generated {
            const SCALED: u8 = $factor * 10;
            $method
        }
    };
}

generate!(#[profile] generated, 1 + 2, value => { value + 1 }, fn given(&self) -> u8 { Self::SCALED });

#[test]
fn fragments_of_macro_rules_keep_their_precedence_and_hygiene() {
    assert_eq!(
        (generated(), with_inner_attribute(), Generated.given(), block_on(from_block(1))),
        (30, 30, 30, 2)
    );
}

macro_rules! chain {
    ($attribute:meta: $last:ident) => {
        #[$attribute]
        pub async fn $last() {
            std::future::ready(()).await;
        }
    };
    ($attribute:meta: $name:ident $next:ident $($rest:ident)*) => {
        #[$attribute]
        pub async fn $name() {
            $next().await;
        }
        chain!($attribute: $next $($rest)*);
    };
}

mod deep {
    chain!(tickscope::profile: l1 l2 l3 l4 l5 l6 l7 l8 l9 l10 l11 l12 l13 l14);
}

#[test]
fn fourteen_async_levels_compile_and_each_adds_the_same_few_bytes() {
    fn size(future: impl std::future::Future + Send) -> usize {
        size_of_val(&future)
    }
    let step = size(deep::l13()) - size(deep::l14());
    assert!(step <= 64, "{step} bytes a level");
    assert_eq!(size(deep::l1()), size(deep::l14()) + 13 * step);
}

macro_rules! in_signatures {
    ($length:expr, $object:ty) => {
        #[profile]
        mod signatures {
            pub type Borrowed = &'static $object;

            #[allow(non_upper_case_globals, reason = "it must not clash with what is generated")]
            pub static site: Borrowed = &0;

            #[tickscope::profile(fields(length = $length * 2))]
            pub async fn zeros(_: &$object) -> [u8; $length * 2] {
                Default::default()
            }
        }
    };
}

in_signatures!(1 + 1, dyn std::fmt::Debug + Sync);

#[test]
fn so_do_fragments_in_signatures() {
    assert_eq!(block_on(signatures::zeros(signatures::site)).len(), 4);
}
