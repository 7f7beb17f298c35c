//! Attention, from a C program.

use crate::built::{library, source, stdout};
use std::fs;
use std::process::Command;

#[test]
fn a_c_program_runs_both_passes_and_is_told_of_its_mistakes() {
    let (folder, built) = (tempfile::tempdir().unwrap(), library("warpline"));
    let (program, driver) = (folder.path().join("attention"), folder.path().join("libcuda.so.1"));
    fs::copy(library("mock_driver"), &driver).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-I"]).arg(source("include"));
    cc.arg(source("tests/c_library/attention.c")).args([&built, &driver]);
    stdout(cc.arg("-o").arg(&program));
    let libraries = std::env::join_paths([folder.path(), built.parent().unwrap()]).unwrap();
    let expected = "\
        out: 2.000 3.000 3.000\n\
        dq: 0.000 1.000 1.000\n\
        dk: 0.000 0.000 0.000\n\
        dv: 2.000 1.000 0.000\n\
        1: v's gradient overlaps q\n\
        1: key_heads is 2, which does not divide 1 heads\n\
        1: args.size is 0; set it to sizeof(warpline_attention_args)\n";
    assert_eq!(stdout(Command::new(program).env("LD_LIBRARY_PATH", libraries)), expected);
}
