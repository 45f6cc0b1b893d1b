//! What is written between the attribute's parentheses.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, Ident, Lit, LitStr, Path, Result, Token, parenthesized};

use crate::budget::Budget;
use crate::precedence::KeepPrecedence;

/// What only an operator takes. Each goes to `op!` as it is.
const OPERATOR_KEYS: [&str; 5] = ["with", "inputs", "output", "bytes", "flops"];

/// Whether the user put the attribute on this very item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Written,
    Inherited,
}

/// When a site that `cargo tickscope` added gives way, as in `tickscope_core::Automatic`.
#[derive(Clone, Copy)]
pub(crate) struct Automatic {
    pub(crate) may_be_throttled: bool,
    pub(crate) has_span: bool,
}

/// A value, and where its keyword is.
#[derive(Clone)]
pub(crate) struct Given<T> {
    pub(crate) keyword: Span,
    pub(crate) value: T,
}

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub(crate) name: Option<Given<Expr>>,
    pub(crate) domain: Option<Given<Expr>>,
    pub(crate) fields: Option<Given<Vec<Field>>>,
    pub(crate) budget: Option<Given<Budget>>,
    pub(crate) api: Option<Given<()>>,
    pub(crate) op: Option<Given<Expr>>,
    /// Those of [`OPERATOR_KEYS`] that are given.
    pub(crate) operands: Vec<(Ident, Expr)>,
    pub(crate) skip: Option<Given<()>>,
    pub(crate) crate_path: Option<Given<Path>>,
    pub(crate) automatic: Option<Automatic>,
}

/// One of `x`, `%x`, `?x` and `key = e`, where `e` may start with `%` or `?`.
#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) key: String,
    pub(crate) span: Span,
    tokens: TokenStream,
}

impl ToTokens for Field {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.tokens.clone());
    }
}

fn sigil(input: ParseStream<'_>) -> Result<TokenStream> {
    let display: Option<Token![%]> = input.parse()?;
    let debug: Option<Token![?]> = if display.is_none() { input.parse()? } else { None };
    Ok(quote!(#display #debug))
}

impl Parse for Field {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        const FORMS: &str = "a field is written `x`, `%x`, `?x` or `name = expression`";
        let mut tokens = sigil(input)?;
        let (has_sigil, span, is_quoted) = (!tokens.is_empty(), input.span(), input.peek(LitStr));
        let key = if is_quoted {
            let key: LitStr = input.parse()?;
            key.to_tokens(&mut tokens);
            key.value()
        } else {
            let parts = Punctuated::<Ident, Token![.]>::parse_separated_nonempty_with(
                input,
                Ident::parse_any,
            )
            .map_err(|error| Error::new(error.span(), FORMS))?;
            parts.to_tokens(&mut tokens);
            parts.iter().map(|part| part.unraw().to_string()).collect::<Vec<_>>().join(".")
        };
        if input.peek(Token![=]) && !has_sigil {
            let (equals, sigil, mut value) =
                (input.parse::<Token![=]>()?, sigil(input)?, input.parse::<Expr>()?);
            KeepPrecedence.visit_expr_mut(&mut value);
            tokens.extend(quote!(#equals #sigil #value));
        } else if is_quoted || !(input.is_empty() || input.peek(Token![,])) {
            return Err(Error::new(if is_quoted { span } else { input.span() }, FORMS));
        }
        Ok(Self { key, span, tokens })
    }
}

/// `= "text"`, or `=` and a constant.
fn text(input: ParseStream<'_>, keyword: &Ident) -> Result<Expr> {
    let expected =
        |span| Error::new(span, format!("expected a string, as in `{keyword} = \"text\"`"));
    input.parse::<Token![=]>().map_err(|_| expected(keyword.span()))?;
    match input.parse()? {
        Expr::Lit(literal) if !matches!(literal.lit, Lit::Str(_)) => {
            Err(expected(literal.lit.span()))
        }
        expression => Ok(expression),
    }
}

fn set<T>(place: &mut Option<Given<T>>, keyword: &Ident, value: T) -> Result<()> {
    match place.replace(Given { keyword: keyword.span(), value }) {
        Some(_) => Err(Error::new(keyword.span(), format!("`{keyword}` is given twice"))),
        None => Ok(()),
    }
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        const KNOWN: &str = "expected `name = \"…\"`, `domain = \"…\"`, `fields(…)`, `budget = \"5ms\"`, `api`, `op = \"…\"`, `skip` or `crate = path`";
        let mut arguments = Self::default();
        while !input.is_empty() {
            let keyword =
                Ident::parse_any(input).map_err(|error| Error::new(error.span(), KNOWN))?;
            match keyword.to_string().as_str() {
                "name" => set(&mut arguments.name, &keyword, text(input, &keyword)?)?,
                "domain" => set(&mut arguments.domain, &keyword, text(input, &keyword)?)?,
                "fields" => {
                    let list;
                    parenthesized!(list in input);
                    let fields = list.parse_terminated(Field::parse, Token![,])?;
                    set(&mut arguments.fields, &keyword, fields.into_iter().collect())?;
                }
                "skip" if input.peek(syn::token::Paren) => {
                    let message = "`skip` takes no list: arguments are recorded only if `fields(…)` names them";
                    return Err(input.error(message));
                }
                "skip" => set(&mut arguments.skip, &keyword, ())?,
                "budget" => set(&mut arguments.budget, &keyword, Budget::parse(input, &keyword)?)?,
                "api" => set(&mut arguments.api, &keyword, ())?,
                "op" => set(&mut arguments.op, &keyword, text(input, &keyword)?)?,
                key if arguments.operands.iter().any(|(given, _)| given == key) => {
                    return Err(Error::new(keyword.span(), format!("`{keyword}` is given twice")));
                }
                key if OPERATOR_KEYS.contains(&key) => {
                    input.parse::<Token![=]>()?;
                    let mut value = input.parse()?;
                    KeepPrecedence.visit_expr_mut(&mut value);
                    arguments.operands.push((keyword, value));
                }
                "crate" => {
                    input.parse::<Token![=]>()?;
                    let path = match input.parse::<Option<LitStr>>()? {
                        Some(quoted) => quoted.parse()?,
                        None => input.call(Path::parse_mod_style)?,
                    };
                    set(&mut arguments.crate_path, &keyword, path)?;
                }
                _ => return Err(Error::new(keyword.span(), KNOWN)),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(arguments)
    }
}

impl Arguments {
    /// The path of the `tickscope` crate.
    pub(crate) fn tickscope(&self) -> TokenStream {
        self.crate_path
            .as_ref()
            .map_or_else(|| quote!(::tickscope), |path| path.value.to_token_stream())
    }

    pub(crate) fn fields(&self) -> &[Field] {
        self.fields.as_ref().map_or(&[], |fields| &fields.value)
    }

    /// These arguments, with any that are not given taken from `outer`, the container's.
    pub(crate) fn inside(mut self, mut outer: Self) -> Self {
        outer.operands.retain(|(key, _)| self.operands.iter().all(|(own, _)| own != key));
        self.operands.append(&mut outer.operands);
        Self {
            op: self.op.or(outer.op),
            operands: self.operands,
            name: self.name.or(outer.name),
            domain: self.domain.or(outer.domain),
            fields: self.fields.or(outer.fields),
            budget: self.budget.or(outer.budget),
            api: self.api.or(outer.api),
            skip: self.skip,
            automatic: self.automatic,
            crate_path: self.crate_path.or(outer.crate_path),
        }
    }
}

/// Writes the arguments as they would be parsed again.
impl ToTokens for Arguments {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (name, domain) = (
            self.name.iter().map(|name| &name.value),
            self.domain.iter().map(|domain| &domain.value),
        );
        let fields = self.fields.iter().map(|Given { value, .. }| quote!(fields(#(#value),*)));
        tokens.extend(
            self.budget
                .iter()
                .map(|Given { value: Budget { text, .. }, .. }| quote!(budget = #text,)),
        );
        tokens.extend(self.api.iter().map(|_| quote!(api,)));
        tokens.extend(self.op.iter().map(|Given { value, .. }| quote!(op = #value,)));
        tokens.extend(self.operands.iter().map(|(key, value)| quote!(#key = #value,)));
        let crate_path = self.crate_path.iter().map(|path| &path.value);
        tokens.extend(
            quote!(#(name = #name,)* #(domain = #domain,)* #(#fields,)* #(crate = #crate_path,)*),
        );
    }
}
