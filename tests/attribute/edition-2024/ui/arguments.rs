use tickscope::profile;

#[profile(level = "debug")]
fn unknown() {}

#[profile(name = 3)]
fn not_a_string() {}

#[profile(name = "a", name = "b")]
fn twice() {}

#[profile(skip(value))]
fn skip_list(value: u8) -> u8 {
    value
}

#[profile(skip, domain = "io")]
fn skip_and_more() {}

#[profile(fields(value + 1))]
fn expression_without_a_name(value: u8) -> u8 {
    value
}

#[profile(fields(value, value = 2))]
fn same_field(value: u8) -> u8 {
    value
}

#[tickscope::main(name = "main")]
fn main() {
    // Each function is still there, so there is no second error.
    let _ = (unknown, not_a_string, twice, skip_list, skip_and_more, expression_without_a_name, same_field);
}

#[profile(budget = "5")]
pub fn budget_without_a_unit() {}

#[profile(budget = 5)]
pub fn budget_without_quotes() {}
