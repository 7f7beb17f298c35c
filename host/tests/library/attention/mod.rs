//! Attention, forward and backward.

mod calls;
mod case;
mod exact;
mod inputs;
mod options;
mod reference;
