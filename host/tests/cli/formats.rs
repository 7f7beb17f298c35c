//! Files as other programs save them. files/README.md says where they come from.

use std::fs;
use std::path::PathBuf;

use crate::program::{Folder, Run, npy};

const MATRIX: &str = "1.5,-2.25,3.0,40.0\n4.0,5000.5,0.125,-8.0\n7.0,0.0,1234567.0,0.5\n";

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/cli/files", name].iter().collect()
}

/// For each file in `group`, its name and the run that adds zeros to it.
fn read_each(group: &str, flags: &str) -> Vec<(String, Run)> {
    let runs = fs::read_dir(fixture(group)).unwrap().map(|entry| {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        let folder = Folder::new().with("zeros.npy", npy("(3, 4)", &[0.0; 12]));
        let folder = folder.with(&name, fs::read(entry.path()).unwrap());
        let run = folder.run(&format!("add {name} zeros.npy {flags}"));
        (name, run)
    });
    let runs: Vec<_> = runs.collect();
    assert!(!runs.is_empty());
    runs
}

/// Adds a file to itself.
fn double(name: &str, flags: &str) -> (Folder, Run) {
    let folder = Folder::new().with(name, fs::read(fixture("other").join(name)).unwrap());
    let run = folder.run(&format!("add {name} {name} {flags}"));
    (folder, run)
}

#[test]
fn every_program_gives_the_same_matrix() {
    for (name, run) in read_each("same", "") {
        assert_eq!(run.stdout, MATRIX, "{name}: {}", run.stderr);
        assert_eq!(run.stderr.contains("narrowed"), name.contains("f8"), "{name}: {}", run.stderr);
    }
    for (name, run) in read_each("integers", "") {
        let integers = "5.0,2.0,3.0,40.0\n4.0,50.0,1.0,8.0\n7.0,0.0,120.0,9.0\n";
        assert_eq!(run.stdout, integers, "{name}: {}", run.stderr);
    }
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    for group in ["header", "index"] {
        let flag = format!("--{group} yes");
        for (name, run) in read_each(group, "") {
            // A column of numbers that nothing marks as an index is data.
            match name.starts_with("pandas") && group == "index" {
                true => run.fails(2).says(&format!("{name} (3×5)")),
                false => run.fails(2).says(&format!("{name}: ambiguous")).says(&flag),
            };
        }
        for (name, run) in read_each(group, &flag) {
            run.prints(MATRIX).says(&format!("{name}: skipped"));
        }
    }
}

#[test]
fn a_flag_can_differ_between_the_operands() {
    let folder = Folder::new().with("a.csv", "0,1\n5.0,6.0\n").with("b.csv", "10,20\n");
    folder.run("add a.csv b.csv --header yes,no").prints("15.0,26.0\n");
    folder.run("add b.csv a.csv --skip-rows 0,1 --delimiter ,").prints("15.0,26.0\n");
}

#[test]
fn special_values_survive_and_narrowing_is_reported() {
    double("r-special.csv", "").1.prints("nan,-inf\ninf,200000.0\n").says("`NA` as nan");
    let (_, run) = double("extremes.npy", "");
    run.prints("0.2\ninf\n-0.0\n4.0\nnan\n")
        .says("float64 to float32: 1 value rounded, 1 too large");
}

#[test]
fn add_keeps_any_number_of_axes() {
    let (folder, run) = double("cube-fortran.npy", "-o c.npy");
    run.succeeds();
    let doubled: Vec<_> = (0..24).map(|i| 2.0 * i as f32).collect();
    assert_eq!(folder.read("c.npy"), npy("(2, 3, 4)", &doubled));
    double("cube-fortran.npy", "").1.fails(2).says("-o FILE.npy");
}

#[test]
fn unusable_files_are_refused_with_the_cause() {
    for (name, cause) in [
        ("archive.npz", "zip archive"),
        ("complex.npy", "`<c16` is complex"),
        ("complex.txt", "is complex; save the real and imaginary parts"),
        ("missing.csv", "line 3, column 4: the cell is empty"),
        ("object.npy", "Python objects"),
        ("octave-sparse.txt", "not one dense matrix"),
        ("records.npy", "structured array"),
        ("strings.npy", "is strings"),
    ] {
        double(name, "").1.fails(2).says(&format!("error: {name}: ")).says(cause);
    }
}

#[test]
fn standard_input_takes_text_or_npy() {
    let folder = Folder::new().with("a.csv", "1,2,3\n4,5,6\n");
    let vector = npy("(3,)", &[1.0, 10.0, 100.0]);
    folder.run_with_input("matmul a.csv -", b"1\n10\n100\n").prints("321.0\n654.0\n");
    folder.run_with_input("matmul a.csv -", &vector).prints("321.0\n654.0\n");
    let cut_short = folder.run_with_input("matmul a.csv -", &vector[..135]);
    cut_short.fails(2).says("standard input: truncated at byte 135");
}

#[cfg(target_os = "linux")]
#[test]
fn one_long_line_needs_little_more_memory_than_its_values() {
    use std::os::unix::process::CommandExt;
    let folder = Folder::new().with("a.csv", "1,".repeat(2_999_999) + "1").with("b.csv", "2");
    let mut command = folder.command("matmul b.csv a.csv -o c.npy --device cpu");
    let cap = libc::rlimit { rlim_cur: 80 << 20, rlim_max: 80 << 20 };
    // SAFETY: `setrlimit` is safe to call between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_DATA, &cap);
            Ok(())
        })
    };
    let output = command.env("RAYON_NUM_THREADS", "2").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(folder.read("c.npy"), npy("(1, 3000000)", &vec![2.0; 3_000_000]));
}

#[test]
fn npy_output_is_what_numpy_writes() {
    let folder = Folder::new().with("a.csv", MATRIX).with("b.npy", npy("(3, 4)", &[0.0; 12]));
    folder.run("add a.csv b.npy -o C.NPY").prints("");
    assert_eq!(folder.read("C.NPY"), fs::read(fixture("same/numpy-version1.npy")).unwrap());
}
