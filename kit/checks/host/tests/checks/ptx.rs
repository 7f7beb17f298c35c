//! What the compiler wrote.

use checks::kernels::PTX;

fn count(kernel: &str, words: &str) -> usize {
    let entry = PTX.split_once(&format!(".entry {kernel}(")).unwrap().1;
    entry.split_once("\n}\n").unwrap().0.matches(words).count()
}

#[test]
fn what_threads_do_together_is_never_copied() {
    assert_eq!(count("one_barrier", "bar.red"), 1);
    assert_eq!(count("one_block_vote", "bar.red"), 1);
    assert_eq!(count("one_warp_vote", "vote.sync"), 1);
    assert_eq!(count("one_shuffle", "shfl.sync"), 1);
}

#[test]
fn adding_halves_is_one_instruction_and_a_bounds_check_calls_nothing() {
    assert_eq!(
        [".f16", "add.rn.f16", "call", ".local"].map(|words| count("add_halves", words)),
        [1, 1, 0, 0]
    );
}

#[test]
fn a_slice_is_known_to_be_in_global_memory() {
    assert_eq!(["ld.global", "st.global"].map(|words| count("add_halves", words)), [2, 1]);
    assert_eq!(count("add_to_bytes", "isspacep"), 0);
}

#[test]
fn formatting_a_float_is_not_unrolled() {
    assert!(PTX.split("\n}\n").all(|function| function.matches(';').count() < 6000));
}

#[test]
fn single_precision_needs_no_f64_and_no_stack() {
    for kernel in ["sin_f32", "cos_f32", "sin_cos_f32", "tanh_f32"] {
        assert_eq!(
            [".f64", "call", ".local"].map(|words| count(kernel, words)),
            [0; 3],
            "{kernel}"
        );
    }
}

#[test]
fn a_block_with_more_registers_than_a_gpu_has_is_refused() -> warpline::Result<()> {
    let (device, kernels) = crate::simulate();
    let mut x = device.zeros_of(1024)?;
    let error = unsafe { kernels.many_registers(&mut x).launch(crate::threads(1024)) }.unwrap_err();
    assert!(error.to_string().contains("launch_bounds!"), "{error}");
    unsafe { kernels.many_registers(&mut x).launch(crate::threads(256)) }.map(drop)
}
