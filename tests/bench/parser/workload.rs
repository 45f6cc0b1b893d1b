//! What every build of the parser does. It is called as `PROGRAM FILE PASSES`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::time::Instant;

use pulldown_cmark::{Parser, html};

/// Turns the file into HTML again and again. Prints the nanoseconds that took, then a hash of the HTML.
pub fn measure(mut after_pass: impl FnMut()) {
    let (path, passes) = tickscope_bench::arguments();
    let markdown = std::fs::read_to_string(path).expect("the file can be read");
    let mut page = String::new();
    let started = Instant::now();
    for _ in 0..passes {
        page.clear();
        html::push_html(&mut page, Parser::new(black_box(&markdown)));
        black_box(&page);
        after_pass();
    }
    println!("{}", started.elapsed().as_nanos());
    let mut hasher = DefaultHasher::new();
    page.hash(&mut hasher);
    println!("{:x}", hasher.finish());
}
