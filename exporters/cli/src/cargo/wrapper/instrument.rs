//! Compiling one crate with the attribute on its functions, less those on which it causes an error.

use std::path::{Path, PathBuf};
use std::{env, thread};

use anyhow::{Context, Result};

use super::attempt::{Failure, attempt};
use super::mirror::Mirror;
use super::unit::Unit;
use crate::cargo::plan::{Package, Plan, Sdk, hash_of};
use crate::cargo::report::{Outcome, Report};
use crate::cargo::rewrite::{Function, Sources, Verdict, normalised, with_insertions};

/// The compiler reports errors phase by phase, so one attempt may not show them all.
const MAX_ATTEMPTS: usize = 4;
/// The parser recurses as deeply as the source nests.
const STACK_BYTES: usize = 256 << 20;
/// Ends each root. It links the SDK, which starts the session, and lets Rust 2015 name it.
const EXTERN_CRATE: &str = "\nextern crate __tickscope;\n";
const EXTERN_CRATE_UNNAMED: &str = "\nextern crate __tickscope as _;\n";

/// A function that gets the attribute.
struct Chosen<'a> {
    path: &'a Path,
    function: &'a Function,
    attribute: &'static str,
    /// How the report names it.
    place: String,
}

struct Job<'a> {
    unit: &'a Unit,
    plan: &'a Plan,
    sdk: &'a Sdk,
    package_folder: &'a Path,
    current_folder: PathBuf,
    /// The place of the crate's root among the arguments, and its absolute path.
    root: (usize, PathBuf),
    report: Report,
}

/// What a crate with sites is compiled with, beyond its profile.
fn compiler_options(unit: &Unit) -> Vec<String> {
    // Samples need these two to name a function, also where it was inlined.
    let is_bare = |level| matches!(level, "0" | "none" | "line-tables-only");
    let debug = unit.codegen("debuginfo").is_none_or(is_bare).then_some("-Cdebuginfo=limited");
    // To LLVM's inliner a site costs about 100, even when it is off. These are its usual limits, with that added.
    let inlining = match unit.codegen("opt-level").filter(|_| unit.codegen("llvm-args").is_none()) {
        Some("2") => Some("-Cllvm-args=-inline-threshold=325"),
        Some("3") => Some("-Cllvm-args=-inline-threshold=350"),
        _ => None,
    };
    ["-Cstrip=none"].into_iter().chain(debug).chain(inlining).map(String::from).collect()
}

impl Job<'_> {
    fn choose<'a>(&mut self, sources: &'a Sources, only_tests: bool) -> Vec<Chosen<'a>> {
        let (krate, mut chosen) =
            (self.unit.value_of("--crate-name").unwrap_or_default(), Vec::new());
        for file in &sources.files {
            let shown =
                file.path.strip_prefix(&self.current_folder).unwrap_or(&file.path).display();
            let Some(scan) = &file.scan else {
                self.report.add(Outcome::FailedFile, shown);
                continue;
            };
            for number in (0..scan.in_macros).filter(|_| !only_tests) {
                self.report.add(Outcome::InMacro, format!("{shown} {number}"));
            }
            for function in scan.functions.iter().filter(|function| function.is_test || !only_tests)
            {
                let name = format!("{}{}", file.prefix, function.name);
                let place = format!("{} ({shown}:{})", function.name, function.lines.start());
                let outcome =
                    match self.plan.rules.judge(function, [krate, &name], &mut self.report.matched)
                    {
                        Verdict::Profiled(attribute) => {
                            chosen.push(Chosen { path: &file.path, function, attribute, place });
                            continue;
                        }
                        Verdict::Annotated => Outcome::Annotated,
                        Verdict::Trivial => Outcome::Trivial,
                        Verdict::Const => Outcome::Const,
                        Verdict::NotChosen => Outcome::NotChosen,
                    };
                self.report.add(outcome, place);
            }
        }
        chosen
    }

    fn mirror(&self, sources: &Sources, chosen: &[Chosen<'_>]) -> Result<Mirror> {
        let mut files = Vec::new();
        for file in &sources.files {
            let own = chosen.iter().filter(|chosen| chosen.path == file.path);
            let insertions = own.map(|chosen| (chosen.function.attribute_place, chosen.attribute));
            let mut text = with_insertions(&file.text, insertions.collect());
            if files.is_empty() && !sources.quoted.contains(&file.path) {
                let is_2015 =
                    self.unit.value_of("--edition").is_none_or(|edition| edition == "2015");
                text += if is_2015 { EXTERN_CRATE } else { EXTERN_CRATE_UNNAMED };
            }
            files.push((file.path.as_path(), text));
        }
        let name = hash_of((self.unit.dep_info(), self.unit.codegen("metadata")));
        let folder = self.plan.folder.join("rewritten").join(name);
        Mirror::new(folder, &files, &[&self.current_folder, self.package_folder])
            .context("cannot copy the sources")
    }

    fn attempt(&self, sources: &Sources, chosen: &[Chosen<'_>]) -> Result<Result<u8, Failure>> {
        let ((place, root), mut unit) = (&self.root, self.unit.clone());
        let mirror = self.mirror(sources, chosen)?;
        unit.arguments
            .push(mirror.remapping(Path::new(&unit.arguments[*place]), &self.current_folder));
        unit.arguments[*place] = mirror.copy_of(root).display().to_string();
        unit.add_extern("__tickscope", self.sdk);
        unit.arguments.extend(compiler_options(self.unit));
        let result = unit.run(attempt)?;
        if let Some(path) = unit.dep_info().filter(|path| path.exists()) {
            mirror
                .correct_dep_info(&path, root)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(result)
    }

    fn is_blamed(&self, chosen: &Chosen<'_>, failure: &Failure) -> bool {
        let is_inside = |(path, line): &(PathBuf, usize)| {
            chosen.function.lines.contains(line)
                && normalised(&self.current_folder.join(path)) == chosen.path
        };
        failure.is_too_deep && chosen.function.is_async || failure.places.iter().any(is_inside)
    }

    /// `None` if the crate is to be compiled as it is.
    fn compile(&mut self, package: &Package) -> Result<Option<u8>> {
        let (unit, root) = (self.unit, self.root.1.clone());
        let is_program = unit.is_test() || unit.is_of_type(&["bin"]);
        // Cargo's messages are enough to count these two.
        if unit.is_of_type(&["proc-macro"])
            || unit.value_of("--crate-name").is_some_and(|name| name.starts_with("build_script_"))
            || !is_program && !package.is_chosen
        {
            return Ok(None);
        }
        if !is_program && !unit.is_of_type(&["lib", "rlib"]) {
            self.report.add(Outcome::OtherCrate, root.display());
            return Ok(None);
        }
        let cfg = unit.cfg();
        let sources = thread::scope(|scope| {
            let parser = thread::Builder::new().stack_size(STACK_BYTES);
            parser.spawn_scoped(scope, || Sources::of(&root, &cfg)).ok()?.join().ok()
        });
        let Some(sources) = sources.filter(|sources| !sources.files.is_empty()) else {
            self.report.add(Outcome::FailedCrate, root.display());
            return Ok(None);
        };
        let is_no_std = sources.is_no_std && !package.is_named;
        if is_no_std {
            self.report.add(Outcome::NoStd, root.display());
            if !unit.has_harness() {
                return Ok(None);
            }
        }

        let mut chosen = self.choose(&sources, is_no_std || !package.is_chosen);
        let mut left_out = Vec::new();
        for _ in 0..MAX_ATTEMPTS {
            let failure = match self.attempt(&sources, &chosen)? {
                Ok(status) => {
                    chosen
                        .iter()
                        .for_each(|chosen| self.report.add(Outcome::Profiled, &chosen.place));
                    left_out
                        .iter()
                        .for_each(|place| self.report.add(Outcome::FailedFunction, place));
                    return Ok(Some(status));
                }
                Err(failure) => failure,
            };
            let before = left_out.len();
            left_out.extend(
                chosen
                    .extract_if(.., |chosen| self.is_blamed(chosen, &failure))
                    .map(|chosen| chosen.place),
            );
            if left_out.len() == before {
                break;
            }
        }
        // If the errors are the user's own, the compiler will now give them for the user's own text.
        self.report.add(Outcome::FailedCrate, root.display());
        Ok(None)
    }
}

/// Gives the compiler's exit status, or `None` if the crate is to be compiled as it is.
pub(super) fn compile(
    unit: &Unit,
    plan: &Plan,
    sdk: &Sdk,
    package: &Package,
    package_folder: &Path,
) -> Result<Option<u8>> {
    let Some(place) = unit.root_place() else { return Ok(None) };
    let current_folder = env::current_dir()?;
    let root = current_folder.join(&unit.arguments[place]);
    let report_path = Report::path(&plan.folder, &normalised(&root), unit.is_test());
    let mut job = Job {
        unit,
        plan,
        sdk,
        package_folder,
        current_folder,
        root: (place, root),
        report: Report::default(),
    };
    let status = job.compile(package)?;
    job.report.store(&report_path)?;
    Ok(status)
}
