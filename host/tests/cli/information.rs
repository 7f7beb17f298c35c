//! The tour, `kernels`, `choose` and `doctor`, with no GPU.

use serde_json::Value;
use warpline::{Device, Kernel, Matrix, Op, Options, Precision};

use crate::program::{Folder, Run, check_tour};

#[test]
fn the_tour_runs_on_the_simulator_and_labels_its_times_as_predictions() {
    let tour = check_tour(Folder::new().run("")).shows("No GPU").shows("simulated");
    let tour = tour.shows("naive 1,114,112").shows("coalesced 262,144");
    let tour = Kernel::all().map(Kernel::name).fold(tour, Run::shows);
    let row = |name| tour.stdout.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
    let time = |name| row(name).split_whitespace().nth(3).unwrap().parse::<f64>().unwrap();
    assert!(time("naive ") > 4.0 * time("coalesced "), "{}", tour.stdout);
    tour.shows("predicted at 2048³");
}

#[test]
fn kernels_lists_the_catalog() {
    Kernel::all().map(Kernel::teaches).fold(Folder::new().run("kernels").succeeds(), Run::shows);
    let json = Folder::new().run("kernels --json").succeeds().stdout;
    let listed: Vec<Value> = serde_json::from_str(&json).unwrap();
    assert_eq!(listed.len(), Kernel::all().count());
    for (listed, kernel) in listed.iter().zip(Kernel::all()) {
        assert_eq!(listed["name"], kernel.name());
        assert_eq!(listed["op"], if kernel.op() == Op::Add { "add" } else { "matmul" });
    }
}

#[test]
fn choose_gives_the_library_s_choice_and_its_reason() {
    let matrix = |rows, columns| Matrix::new((), rows, columns);
    let (auto, ordered) = (Options::new(), Options::new().precision(Precision::Ordered));
    for (arguments, a, b, options) in [
        ("4096x2048x1024", matrix(4096, 1024), matrix(1024, 2048), auto),
        ("4096x2048x1024 --precision ordered", matrix(4096, 1024), matrix(1024, 2048), ordered),
        ("7680x1x2560", matrix(7680, 2560), matrix(2560, 1), auto),
    ] {
        let choice = Device::sim().choose_matmul(a, b, &options).unwrap();
        let run = Folder::new().run(&format!("choose {arguments}")).succeeds();
        run.shows(&format!("kernel {} why {}", choice.kernel, choice.reason));
    }
    Folder::new().run("choose 25000000").succeeds().shows("kernel add-wide");
    Folder::new().run("choose 64x64").fails(2).says("MxNxK");
    Folder::new().run(&format!("choose {0}x{0}x{0}", u64::MAX)).fails(2);
}

#[test]
fn choose_and_explain_plan_for_a_named_card() {
    let run = |arguments| Folder::new().run(arguments);
    let choice = run("choose 4096x4096x4096 --card rtx4090").succeeds();
    choice.shows("RTX 4090, compute capability 8.9").shows("gain of 0.67").shows("pipelined");
    run("choose 4096x4096x4096 --card T4").succeeds().shows("kernel register-tiles");
    run("choose 64x64x64 --card A1000").fails(2).says("not a listed card").says("A100, A30");
    run("choose 64x64x64 --card A100 --device sim").fails(2).says("--device");
    run("choose 4096x4096x4096 --card A100").succeeds().shows("kernel split-f16-mma");
    run("explain split-f16-mma --card L4").succeeds();
    run("explain split-f16 --card A100").fails(2).says("this device has 8.0");
}

#[test]
fn doctor_reports_a_missing_gpu_with_the_way_on() {
    let doctor = Folder::new().run("doctor").succeeds();
    let expected = ["PTX", "cpu ok", "sim ok", "driver", "GPUs none", "`--device sim`", "naive"];
    expected.into_iter().fold(doctor, Run::shows);
    let bench = Folder::new().run("doctor --bench").says("--bench needs a GPU");
    assert!(bench.status == Some(1) && !bench.stdout.contains(" ms"), "{}", bench.stdout);
}

#[cfg(target_os = "linux")]
#[test]
fn a_failing_driver_is_an_error_and_never_a_fall_back() {
    // 803 is what a driver returns after an update, until the machine is restarted.
    let source = "int cuInit(unsigned flags) { return 803; }";
    let folder = Folder::new().with("driver.c", source).with("a.csv", "1\n");
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o", "libcuda.so.1", "driver.c"]);
    assert!(compile.current_dir(folder.path(".")).status().unwrap().success());
    let run = |arguments| {
        Run::from(
            folder.command(arguments).env("LD_LIBRARY_PATH", folder.path(".")).output().unwrap(),
        )
    };
    run("add a.csv a.csv").fails(1).says("cuInit returned 803");
    run("").fails(1).says("cuInit returned 803");
    run("add a.csv a.csv --device cpu").prints("2.0\n");
    let doctor = run("doctor").shows("GPUs FAILED").shows("cuInit returned 803");
    assert_eq!(doctor.says("`--device cpu` needs no GPU").status, Some(1));
}
