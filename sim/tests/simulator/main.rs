//! The simulator through its public interface.

mod bad_input;
mod cores;
mod execution;
mod findings;
mod fuzz;
mod machine;
mod prediction;
mod programs;
mod recorded;
mod support;
mod tensor_cores;
mod tensor_maps;
mod types;
mod verdicts;
