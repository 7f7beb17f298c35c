//! What both the kernels and the host use.
#![no_std]

pub mod shapes {
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Size {
        pub width: u32,
        pub height: u32,
    }
}
