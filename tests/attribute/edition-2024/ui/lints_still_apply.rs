#![deny(unused_variables, unused_mut)]

use tickscope::profile;

#[profile]
fn plain(unused: u8) {}

#[profile]
async fn asynchronous(unused: u8, mut unchanged: u8) -> u8 {
    unchanged
}

fn main() {
    let _ = (plain, asynchronous);
}
