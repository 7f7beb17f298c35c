//! The library's tests. Each is written once, and runs on the simulator and, ignored unless asked
//! for, on a GPU: `cargo test -p host --test library gpu -- --ignored`.

mod accuracy;
mod add;
mod api;
mod attention;
mod batch;
mod bias;
mod case;
mod catalog;
mod counters;
mod devices;
mod exact;
mod from_host;
mod hard_inputs;
mod known_faults;
mod large;
mod own_kernel;
mod properties;
mod real_inputs;
mod reference;
mod scratch;
mod split_f16;
mod split_f16_mma;
mod split_tf32;
mod sweep;
