//! Misuse gets one error, at the token to change.

#[test]
fn misuse_is_reported_once_and_in_place() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
