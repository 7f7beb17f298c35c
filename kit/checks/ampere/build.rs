use cuda_builder::{CudaBuilder, NvvmArch};

fn main() {
    let builder = CudaBuilder::new("../kernels").arch(NvvmArch::Compute80);
    warpline_build::compile(builder.build_args(&["--features=ampere"]));
}
