//! Instruments every function of some files in place, for `tests/bench/parser/run`, and prints their number.
//!
//! `annotate --attribute TEXT FILE...` puts the text before each function, and `--statement` at the start of its
//! body. Inline modules that have a `cfg`, such as unit tests, are left out.

use std::{env, fs};

use anyhow::{Result, bail};
use tickscope_cli::cargo::rewrite::{Cfg, Scan, with_insertions};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [option, text, paths @ ..] = &arguments[..] else { bail!("too few arguments") };
    let (text, mut count) = (format!(" {text} "), 0);
    for path in paths {
        let source = fs::read_to_string(path)?;
        let mut functions = Scan::of(&source, &Cfg::default())?.functions;
        functions.retain(|function| !function.is_const && !function.is_in_cfg_module);
        let places = functions.iter().filter_map(|function| match option.as_str() {
            "--statement" => function.statement_place,
            _ => Some(function.attribute_place),
        });
        let insertions = Vec::from_iter(places.map(|place| (place, text.as_str())));
        count += insertions.len();
        fs::write(path, with_insertions(&source, insertions))?;
    }
    println!("{count}");
    Ok(())
}
