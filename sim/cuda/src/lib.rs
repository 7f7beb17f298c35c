//! CUDA's memory, streams and events, modelled on the simulator. It knows no C interface: `driver/`
//! puts the tests' `libcuda` in front of it, and `runtime/` the `libcudart` of `warpline simulate`.

mod clock;
pub mod code;
mod memory;
mod streams;

pub use clock::Clock;
pub use code::Result;
pub use memory::{Allocation, Holder, Memory, Pool};
pub use streams::{Mark, Streams};

/// Names a context, a stream, an event or any other object.
pub type Handle = u64;
