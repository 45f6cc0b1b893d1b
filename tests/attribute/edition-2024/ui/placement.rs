use tickscope::profile;

#[profile]
pub const fn constant() {}

#[profile]
pub struct Data;

pub trait Declared {
    #[profile]
    fn declared(&self);
}

#[profile(name = "shared")]
mod module {}

#[profile]
impl Data {
    #[profile]
    pub const fn asked_for_by_name() {}
}

fn main() {
    constant();
}
