//! A PTX simulator: PTX in; memory, findings and counters out.
//!
//! It runs a kernel a warp at a time and checks every memory access. Its counters say how much
//! traffic a kernel asks for, and [`Machine::predict`] how long a GPU is likely to take.
//!
//! ```
//! use sim::{FindingKind, Launch, Machine, Module, Options};
//!
//! let module = Module::parse(
//!     ".version 6.3 .target sm_75 .address_size 64
//!      .entry count(.param .u64 out) {
//!          .reg .b64 address;
//!          ld.param.u64 address, [out];
//!          mad.wide.u32 address, %tid.x, 4, address;
//!          st.global.u32 [address], %tid.x;
//!      }",
//! )?;
//! let mut machine = Machine::new();
//! let out = machine.allocate("out", 31 * 4)?;
//! let launch = Launch::new("count", [1, 1, 1], [32, 1, 1]).argument(out.to_le_bytes());
//! let report = machine.launch(&module, &launch, &Options::default())?;
//!
//! assert_eq!(report.totals.global_store.sectors, 4);
//! assert_eq!(report.findings[0].kind, FindingKind::OutOfBounds);
//! assert_eq!(report.findings[0].thread, [31, 0, 0]);
//! # Ok::<(), sim::Error>(())
//! ```

mod access;
mod decode;
mod engine;
mod error;
mod footprint;
mod lanes;
mod launch;
pub mod limits;
mod machine;
mod memory;
mod module;
mod numeric;
mod predict;
mod program;
mod race;
mod random;
mod registers;
mod report;
mod source_line;
mod syntax;
mod tensor_map;

pub use access::{Access, AccessKind, Space};
pub use error::Error;
pub use footprint::{Extents, Footprint, is_padding};
pub use launch::{Launch, Options, Progress};
pub use machine::Machine;
pub use memory::imagined::{Contents, Patches, patched};
pub use module::{Entry, Module, Parameter, ParameterKind};
pub use numeric::tensor::TensorCores;
pub use predict::{Bound, Culprit, Gpu, Limit, Multiprocessor, Occupancy, Prediction, Route};
pub use registers::Registers;
pub use report::{
    Counters, Finding, FindingKind, InstructionReport, LineReport, Placement, Report, Traffic,
};
pub use source_line::SourceLine;
pub use tensor_map::TensorMap;
