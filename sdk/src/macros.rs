//! The instrumentation macros. They are the same in every build; only the functions differ.

/// Records from here to the end of the block.
///
/// ```
/// # let (text, path, mode) = ("", std::path::Path::new(""), Some(1));
/// tickscope::scope!("parse");
/// tickscope::scope!("parse", bytes = text.len(), text, ?mode, file = %path.display());
/// tickscope::scope!(domain: "io", "read");
/// ```
///
/// The name and the domain are constants; the domain defaults to the crate. Fields are written as in
/// `tracing`: `x` or `name = value` for a [`FieldValue`](crate::FieldValue), with `%` before the
/// value for its `Display` form and `?` for its `Debug` form. They are evaluated only if the scope
/// is recorded.
#[macro_export]
macro_rules! scope {
    ($($arguments:tt)*) => {
        let __tickscope_scope = $crate::guard!($($arguments)*);
    };
}

/// Like [`scope!`], but gives a [`Guard`](crate::Guard) that ends the scope when it is dropped.
///
/// ```
/// let check = tickscope::guard!("check");
/// drop(check);
/// ```
#[macro_export]
macro_rules! guard {
    ($($arguments:tt)*) => {
        $crate::__named!(__guard Scope $($arguments)*)
    };
}

/// Like [`scope!`], for one turn of a main loop. Frames are numbered from 0, and drawn on a lane of
/// their own.
///
/// ```
/// for _ in 0..3 {
///     tickscope::frame!("batch");
/// }
/// ```
#[macro_export]
macro_rules! frame {
    ($($arguments:tt)*) => {
        let __tickscope_frame = $crate::__named!(__guard Frame $($arguments)*);
    };
}

/// Records a moment. It takes the same arguments as [`scope!`].
///
/// ```
/// tickscope::marker!("cache miss", key = 7);
/// ```
#[macro_export]
macro_rules! marker {
    ($($arguments:tt)*) => {
        $crate::__named!(__marker Marker $($arguments)*)
    };
}

/// Sets a counter to a [`CounterValue`](crate::CounterValue), which is evaluated only if it is
/// recorded.
///
/// ```
/// # let queue = [0];
/// tickscope::counter!("queue depth", queue.len());
/// tickscope::counter!(domain: "fit", "chi2", 1.5);
/// ```
#[macro_export]
macro_rules! counter {
    (domain: $domain:expr, $name:expr, $value:expr $(,)?) => {
        $crate::__counter!([$domain] [$name] $value)
    };
    ($name:expr, $value:expr $(,)?) => {
        $crate::__counter!([] [$name] $value)
    };
}

/// Names a future for [`FutureExt::profiled`](crate::FutureExt::profiled).
///
/// ```
/// let fetch: &'static tickscope::Site = tickscope::site!("fetch");
/// let query = tickscope::site!(domain: "db", "query");
/// ```
#[macro_export]
macro_rules! site {
    (domain: $domain:expr, $name:expr $(,)?) => {
        $crate::__site!((Async [$domain] [$name]) [])
    };
    ($name:expr $(,)?) => {
        $crate::__site!((Async [] [$name]) [])
    };
}

/// Splits off the domain and the name.
#[doc(hidden)]
#[macro_export]
macro_rules! __named {
    ($then:ident $kind:ident domain: $domain:expr, $name:expr $(, $($fields:tt)*)?) => {
        $crate::__fields!($then ($kind [$domain] [$name]) [] $($($fields)*)?)
    };
    ($then:ident $kind:ident $name:expr $(, $($fields:tt)*)?) => {
        $crate::__fields!($then ($kind [] [$name]) [] $($($fields)*)?)
    };
}

/// Turns fields into a list of keys and a list of values, and passes them to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! __fields {
    ($then:ident $site:tt [$(($key:expr, $value:expr))*]) => {
        $crate::$then!($site [$($key),*] [$($value),*])
    };
    ($then:ident $site:tt $done:tt $($key:ident).+ = $($rest:tt)+) => {
        $crate::__field!($then $site $done (::core::stringify!($($key).+)) $($rest)+)
    };
    ($then:ident $site:tt $done:tt $key:literal = $($rest:tt)+) => {
        $crate::__field!($then $site $done ($key) $($rest)+)
    };
    ($then:ident $site:tt $done:tt $($key:ident).+ $(, $($rest:tt)*)?) => {
        $crate::__field!($then $site $done (::core::stringify!($($key).+)) $($key).+ $(, $($rest)*)?)
    };
    ($then:ident $site:tt $done:tt $sigil:tt $($key:ident).+ $(, $($rest:tt)*)?) => {
        $crate::__field!($then $site $done (::core::stringify!($($key).+)) $sigil $($key).+ $(, $($rest)*)?)
    };
    ($($other:tt)*) => {
        ::core::compile_error!("a field is written `x`, `%x`, `?x` or `name = expression`")
    };
}

/// Takes the value of one field.
#[doc(hidden)]
#[macro_export]
macro_rules! __field {
    ($then:ident $site:tt [$($done:tt)*] ($key:expr) % $value:expr $(, $($rest:tt)*)?) => {
        $crate::__fields!($then $site [$($done)* ($key, $crate::__private::Value::Display(&$value))] $($($rest)*)?)
    };
    ($then:ident $site:tt [$($done:tt)*] ($key:expr) ? $value:expr $(, $($rest:tt)*)?) => {
        $crate::__fields!($then $site [$($done)* ($key, $crate::__private::Value::Debug(&$value))] $($($rest)*)?)
    };
    ($then:ident $site:tt [$($done:tt)*] ($key:expr) $value:expr $(, $($rest:tt)*)?) => {
        $crate::__fields!($then $site [$($done)* ($key, $crate::FieldValue::to_value(&$value))] $($($rest)*)?)
    };
}

/// A `&'static Site`, with a name or named after the function that it is in. Firmware has its own.
#[cfg(not(tickscope_firmware))]
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    (($kind:ident $domain:tt [fn $may_be_throttled:literal $has_span:literal]) $keys:tt) => {{
        fn __tickscope_probe() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&__tickscope_probe)
        }
        $crate::__site!(@static $kind $domain [] $crate::__private::Name::Automatic(
            __tickscope_probe,
            $crate::__private::Automatic { may_be_throttled: $may_be_throttled, has_span: $has_span },
        ), $keys)
    }};
    (($kind:ident $domain:tt [fn $function:literal] $($budget:literal)?) $keys:tt) => {{
        fn __tickscope_probe() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&__tickscope_probe)
        }
        $crate::__site!(@static $kind $domain [$($budget)?] $crate::__private::Name::Function(__tickscope_probe), $keys)
    }};
    (($kind:ident $domain:tt [fn = $name:expr] $($budget:literal)?) $keys:tt) => {
        $crate::__site!(($kind $domain [$name] $($budget)?) $keys)
    };
    (($kind:ident $domain:tt [$name:expr] $($budget:literal)?) $keys:tt) => {
        $crate::__site!(@static $kind $domain [$($budget)?] $crate::__private::Name::Given($name), $keys)
    };
    (@static $kind:ident [$($domain:expr)?] [$($budget:literal)?] $name:expr, $keys:tt) => {{
        static __TICKSCOPE_SITE: $crate::Site = $crate::Site::new($crate::__private::SiteInfo {
            kind: $crate::__private::Kind::$kind,
            name: $name,
            domain: [$(::core::option::Option::Some($domain),)? ::core::option::Option::None][0],
            module: ::core::module_path!(),
            file: ::core::file!(),
            line: ::core::line!(),
            keys: &$keys,
            budget: $crate::__private::Nanos([$($budget,)? 0][0]),
        });
        &__TICKSCOPE_SITE
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __site_only {
    ($site:tt $keys:tt $values:tt) => {
        $crate::__site!($site $keys)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __guard {
    (@at $site:ident []) => {
        $crate::__private::scope($site)
    };
    (@at $site:ident $values:tt) => {
        if $site.is_enabled() {
            $crate::__private::scope_with($site, &$values)
        } else {
            $crate::__private::no_scope()
        }
    };
    ($site:tt $keys:tt $values:tt) => {{
        let __tickscope_site = $crate::__site!($site $keys);
        $crate::__guard!(@at __tickscope_site $values)
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __call_fields {
    (($site:ident) [] []) => {
        $crate::__private::capture($site)
    };
    (($site:ident) $keys:tt $values:tt) => {
        if $site.is_enabled() {
            $crate::__private::call_fields($site, &$values);
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __marker {
    ($site:tt $keys:tt $values:tt) => {{
        let __tickscope_site = $crate::__site!($site $keys);
        if __tickscope_site.is_enabled() {
            $crate::__private::marker(__tickscope_site, &$values);
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __counter {
    ($domain:tt $name:tt $value:expr) => {{
        let __tickscope_site = $crate::__site!((Counter $domain $name) []);
        if __tickscope_site.is_enabled() {
            $crate::__private::counter(__tickscope_site, $crate::CounterValue::to_number(&$value));
        }
    }};
}

/// The scope of `#[profile(api)]`. It ends before its call stops counting.
#[doc(hidden)]
#[macro_export]
macro_rules! __api_guard {
    ($site:tt $keys:tt $values:tt) => {{
        let __tickscope_site = $crate::__site!($site $keys);
        let __tickscope_call = $crate::__private::api_call(__tickscope_site);
        ($crate::__guard!(@at __tickscope_site $values), __tickscope_call)
    }};
}
