use tickscope::{counter, profile, scope};

#[profile(fields(missing))]
fn unknown_variable() {}

fn main() {
    unknown_variable();
    scope!("step", 1 + 2);
    counter!("depth", "three");
}
