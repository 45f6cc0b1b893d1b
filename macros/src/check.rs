//! Misuse, reported at the token to change.

use proc_macro2::Span;
use syn::{Error, Result};

use crate::arguments::Arguments;
use crate::item::{Function, Item, Shape};

/// Why `item` cannot be profiled. Inside a profiled container, such an item is just left alone.
pub(crate) fn can_be_profiled(item: &Item) -> Result<()> {
    let (span, message) = match &item.shape {
        Shape::Function(function) => match function.signature.constness {
            Some(keyword) => (
                keyword.span,
                "a `const fn` cannot be profiled, because it cannot read a clock; remove `const` or `#[profile]`",
            ),
            None if item.has_attribute("naked") => (
                function.signature.ident.span(),
                "a naked function cannot be profiled, because its body is only assembly",
            ),
            None => return Ok(()),
        },
        Shape::Container(_) => return Ok(()),
        Shape::Declaration(_, end) => (
            *end,
            "a function without a body cannot be profiled; put `#[profile]` on its implementations",
        ),
        Shape::Other(_, keyword) => {
            (*keyword, "`#[profile]` goes on a function, an `impl`, a `trait` or an inline `mod`")
        }
    };
    Err(Error::new(span, message))
}

/// Where the first argument is that says how to record.
fn describing(arguments: &Arguments) -> Option<Span> {
    let Arguments { name, domain, fields, budget, api, op, .. } = arguments;
    name.iter()
        .chain(domain)
        .chain(op)
        .map(|given| given.keyword)
        .chain(fields.iter().map(|given| given.keyword))
        .chain(budget.iter().map(|given| given.keyword))
        .chain(api.iter().map(|given| given.keyword))
        .next()
}

pub(crate) fn arguments(arguments: &Arguments, item: &Item) -> Result<()> {
    if let (Some(_), Some(other)) = (&arguments.skip, describing(arguments)) {
        return Err(Error::new(other, "this has no effect together with `skip`"));
    }
    if let (Some(name), Shape::Container(container)) = (&arguments.name, &item.shape)
        && container.is_module
    {
        return Err(Error::new(
            name.keyword,
            "a module's functions cannot share a `name`; give them a `domain`",
        ));
    }
    let fields = arguments.fields();
    match fields
        .iter()
        .enumerate()
        .find(|(index, field)| fields[..*index].iter().any(|other| other.key == field.key))
    {
        Some((_, field)) => {
            Err(Error::new(field.span, format!("the field `{}` is given twice", field.key)))
        }
        None => Ok(()),
    }
}

/// Checks a function's arguments once it has those of its container, where `with` may stand alone.
pub(crate) fn operator(arguments: &Arguments, function: &Function) -> Result<()> {
    let Arguments { op, operands, fields, budget, api, .. } = arguments;
    let misplaced = match op {
        None => operands.iter().find(|(key, _)| key != "with").map(|(key, _)| (key.span(), "this describes an operator; add `op = \"TYPE\"`")),
        Some(_) => (fields.as_ref().map(|given| given.keyword).or(api.as_ref().map(|given| given.keyword)))
            .map(|span| (span, "this cannot be used together with `op`"))
            .or(budget.as_ref().map(|given| (given.keyword, "an operator takes its budget from `TICKSCOPE_BUDGET`")))
            .or(function.signature.asyncness.map(|keyword| (keyword.span, "an operator runs on one thread from start to end; put `op!` around the work inside"))),
    };
    misplaced.map_or(Ok(()), |(span, message)| Err(Error::new(span, message)))
}

/// Gives `item` back if `#[tickscope::main]` can go on it.
pub(crate) fn main(arguments: &Arguments, item: Item) -> Result<Item> {
    if let Some(keyword) =
        describing(arguments).or(arguments.skip.as_ref().map(|skip| skip.keyword))
    {
        return Err(Error::new(
            keyword,
            "`#[tickscope::main]` takes only `crate = path`; add `#[profile]` to time `main`",
        ));
    }
    let span = match &item.shape {
        Shape::Function(function) => function.signature.constness.map(|keyword| keyword.span),
        Shape::Container(container) => Some(container.contents.span_open()),
        Shape::Declaration(_, span) | Shape::Other(_, span) => Some(*span),
    };
    span.map_or(Ok(item), |span| {
        Err(Error::new(span, "`#[tickscope::main]` goes on a function that is not `const`"))
    })
}
