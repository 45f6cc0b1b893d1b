//! Operators: scopes that are also the nodes of a graph.

use crate::Operand;

/// A value that [`op!`](crate::op) can describe without a `with` function. Slices, arrays and vectors
/// are known by their memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what its identity and shape are",
    note = "give `with = describe`, a function from a reference to it to an `Operand`"
)]
pub trait AsOperand {
    /// Its identity and shape.
    fn as_operand(&self) -> Operand;
}

impl AsOperand for Operand {
    #[inline]
    fn as_operand(&self) -> Operand {
        *self
    }
}

impl<T> AsOperand for [T] {
    #[inline]
    fn as_operand(&self) -> Operand {
        Operand::at(self.as_ptr(), &[self.len()])
    }
}

/// Records an expression as an operator, and gives its value.
///
/// ```
/// use tickscope::{Operand, op};
/// # struct Matrix { data: Vec<f32>, shape: [usize; 2] }
/// # impl Matrix { fn times(&self, other: &Self) -> Self { Self { data: other.data.clone(), shape: other.shape } } }
/// # let [w, x] = [(); 2].map(|()| Matrix { data: vec![1.0], shape: [1, 1] });
///
/// fn describe(matrix: &Matrix) -> Operand {
///     Operand::at(matrix.data.as_ptr(), &matrix.shape)
/// }
///
/// let q = op!("MUL_MAT", name = "Qcur", with = describe, inputs = [&w, &x], w.times(&x));
/// ```
///
/// The type comes first, after any `domain: "…"`. It is a constant, and names the table's row. The
/// expression comes last. Between them, in any order:
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `name = …` | Text, such as `format_args!("q-{layer}")` | the type |
/// | `with = describe` | Turns each input, and a reference to the value, into an [`Operand`] | [`AsOperand`] |
/// | `inputs = [a, b]` | What it reads; or anything that can be iterated | nothing |
/// | `output = …` | What it writes, evaluated afterwards; `()` for nothing | its value, inside any `Ok` or `Some` |
/// | `bytes = …`, `flops = …` | How much it moves and computes | unknown |
///
/// They are evaluated only if the operator is recorded.
#[macro_export]
macro_rules! op {
    (domain: $domain:expr, $op:expr, $($rest:tt)+) => {
        $crate::__op!((Op [$domain] [$op]) [] [[]] [] [] [] [] $($rest)+)
    };
    ($op:expr, $($rest:tt)+) => {
        $crate::__op!((Op [] [$op]) [] [[]] [] [] [] [] $($rest)+)
    };
}

/// Sorts the arguments into the places for `with`, `inputs`, `output`, `name`, `bytes` and `flops`.
#[doc(hidden)]
#[macro_export]
macro_rules! __op {
    ($site:tt [] $i:tt $o:tt $n:tt $b:tt $f:tt with = $with:expr, $($rest:tt)+) => {
        $crate::__op!($site [$with] $i $o $n $b $f $($rest)+)
    };
    ($site:tt $w:tt [[]] $o:tt $n:tt $b:tt $f:tt inputs = [$($input:expr),* $(,)?], $($rest:tt)+) => {
        $crate::__op!($site $w [[$($input),*]] $o $n $b $f $($rest)+)
    };
    ($site:tt $w:tt [[]] $o:tt $n:tt $b:tt $f:tt inputs = $inputs:expr, $($rest:tt)+) => {
        $crate::__op!($site $w [each $inputs] $o $n $b $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt [] $n:tt $b:tt $f:tt output = (), $($rest:tt)+) => {
        $crate::__op!($site $w $i [none] $n $b $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt [] $n:tt $b:tt $f:tt output = $output:expr, $($rest:tt)+) => {
        $crate::__op!($site $w $i [given $output] $n $b $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt $o:tt [] $b:tt $f:tt name = $name:literal, $($rest:tt)+) => {
        $crate::__op!($site $w $i $o [const $name] $b $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt $o:tt [] $b:tt $f:tt name = $name:expr, $($rest:tt)+) => {
        $crate::__op!($site $w $i $o [$name] $b $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt $o:tt $n:tt [] $f:tt bytes = $bytes:expr, $($rest:tt)+) => {
        $crate::__op!($site $w $i $o $n [$bytes] $f $($rest)+)
    };
    ($site:tt $w:tt $i:tt $o:tt $n:tt $b:tt [] flops = $flops:expr, $($rest:tt)+) => {
        $crate::__op!($site $w $i $o $n $b [$flops] $($rest)+)
    };
    ($site:tt $w:tt $i:tt $o:tt $n:tt $b:tt $f:tt $key:ident = $value:expr, $($rest:tt)+) => {
        ::core::compile_error!("expected each of `name`, `with`, `inputs`, `output`, `bytes` and `flops` at most once")
    };
    ($site:tt $with:tt $inputs:tt $output:tt $name:tt $bytes:tt $flops:tt $work:expr $(,)?) => {{
        let __tickscope_site = $crate::__op_part!(site $site $name);
        let __tickscope_operator = if __tickscope_site.is_enabled() {
            $crate::__private::Operator::begin(
                __tickscope_site,
                [$crate::__op_part!(text $name), $crate::__op_part!(number $bytes), $crate::__op_part!(number $flops)],
                $crate::__op_part!(inputs $with $inputs),
            )
        } else {
            $crate::__private::Operator::skipped(__tickscope_site)
        };
        // A `match`, so that the value may borrow from the expression's temporaries.
        match $work {
            __tickscope_value => {
                if __tickscope_operator.is_recorded() {
                    __tickscope_operator.end($crate::__op_part!(output $with $output __tickscope_value));
                }
                __tickscope_value
            }
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __op_part {
    ($sort:ident []) => { $crate::__private::Value::Absent };
    // A constant name is the site's only key.
    (site $site:tt [const $name:literal]) => { $crate::__site!($site [::core::concat!($name)]) };
    (site $site:tt $name:tt) => { $crate::__site!($site []) };
    (text [const $text:literal]) => {
        if $crate::__private::SITES_ARE_IN_ELF {
            $crate::__private::Value::Absent
        } else {
            $crate::FieldValue::to_value(&$text)
        }
    };
    (text [$text:expr]) => { $crate::FieldValue::to_value(&$text) };
    (number [$number:expr]) => {
        $crate::__private::Value::Number($crate::CounterValue::to_number(&$number))
    };
    (operand [] $value:expr) => {{
        use $crate::AsOperand as _;
        $value.as_operand()
    }};
    (operand [$with:expr] $value:expr) => { $with($value) };
    (inputs $with:tt [[$($input:expr),*]]) => {
        <[$crate::Operand]>::iter(&[$($crate::__op_part!(operand $with $input)),*])
    };
    (inputs $with:tt [each $inputs:expr]) => {
        ::core::iter::Iterator::map(
            ::core::iter::IntoIterator::into_iter($inputs),
            |input| $crate::__op_part!(operand $with input),
        )
    };
    (output $with:tt [none] $value:ident) => { ::core::option::Option::None };
    (output $with:tt [given $output:expr] $value:ident) => {
        ::core::option::Option::Some($crate::__op_part!(operand $with $output))
    };
    (output $with:tt [] $value:ident) => {{
        #[allow(unused_imports)]
        use $crate::__private::{PlainOutput as _, WrappedOutput as _};
        (&$crate::__private::type_of(&$value)).tickscope_output(&$value).map(|output| $crate::__op_part!(operand $with output))
    }};
}
