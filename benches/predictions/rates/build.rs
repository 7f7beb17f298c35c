use cuda_builder::{CudaBuilder, NvvmArch};

fn main() {
    warpline_build::compile(CudaBuilder::new("kernels").arch(NvvmArch::Compute80));
}
