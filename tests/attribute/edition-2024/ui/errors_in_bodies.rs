use tickscope::profile;

#[profile]
fn wrong_type() -> u8 {
    "text"
}

#[profile]
fn no_tail() -> u8 {
    1;
}

#[profile]
async fn wrong_async_type() -> u8 {
    "text"
}

#[profile]
fn unfinished(text: &str) -> usize {
    text.
}

fn main() {
    let _ = (wrong_type, no_tail, wrong_async_type, unfinished);
}
