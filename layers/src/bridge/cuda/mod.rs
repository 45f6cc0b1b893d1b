//! Work on CUDA streams. CUPTI reports all of it; without CUPTI, events time the scopes that the
//! program marks. Either way a thread of our own fetches the times later, and records them.
//!
//! The driver and CUPTI are called through tables of our own. cudarc's bindings panic on a missing
//! function, and which of them exist depends on features that the application chooses.

mod cupti;
mod driver;
mod events;
mod fetcher;
mod library;
#[cfg_attr(not(feature = "cudarc"), path = "no_owner.rs")]
mod owner;
mod stream;
mod watch;
mod work;

pub use owner::CudaStream;
pub use stream::Stream;
pub(crate) use watch::Watch;
pub use work::{COPY_NAMES, Detail, MEMSET_NAME};
