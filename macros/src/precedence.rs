//! Fragments from `macro_rules!`, such as `$e` in `$e * 2`.
//!
//! The compiler keeps each in an invisible group, but ignores one that a macro has taken apart and put
//! together again. So those that need it get real parentheses.

use proc_macro2::{Delimiter, Group, Span, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Type};

fn is_loose_expression(expression: &Expr) -> bool {
    use Expr::{Binary, Cast, Closure, Range, RawAddr, Reference, Unary};
    matches!(
        expression,
        Binary(_) | Cast(_) | Closure(_) | Range(_) | RawAddr(_) | Reference(_) | Unary(_)
    )
}

fn is_loose_type(ty: &Type) -> bool {
    matches!(ty, Type::TraitObject(object) if object.bounds.len() > 1)
}

/// Its span is the macro's, so that no lint calls the parentheses needless.
fn parenthesised(contents: &impl ToTokens, place: Span) -> TokenTree {
    let mut visible = Group::new(Delimiter::Parenthesis, contents.to_token_stream());
    visible.set_span(Span::mixed_site().located_at(place));
    visible.into()
}

/// For tokens that are passed on unparsed.
pub(crate) fn keeping_precedence(tree: TokenTree) -> TokenTree {
    match &tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            let contents = group.stream();
            let is_loose = syn::parse2(contents.clone())
                .is_ok_and(|expression| is_loose_expression(&expression))
                || syn::parse2(contents.clone()).is_ok_and(|ty| is_loose_type(&ty));
            if is_loose { parenthesised(&contents, group.span()) } else { tree }
        }
        _ => tree,
    }
}

/// For what is parsed.
pub(crate) struct KeepPrecedence;

impl VisitMut for KeepPrecedence {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Group(group) = expression
            && is_loose_expression(&group.expr)
        {
            *expression = Expr::Verbatim(parenthesised(&group.expr, group.group_token.span).into());
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::Group(group) = ty
            && is_loose_type(&group.elem)
        {
            let paren_token =
                syn::token::Paren(Span::mixed_site().located_at(group.group_token.span));
            *ty = Type::Paren(syn::TypeParen {
                attrs: Vec::new(),
                paren_token,
                elem: group.elem.clone(),
            });
        }
    }
}
