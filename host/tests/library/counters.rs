//! Each rung's memory traffic, pinned, so that a change which breaks coalescing or adds bank
//! conflicts fails. To accept a change: `INSTA_UPDATE=always cargo test -p host counters`.

use crate::case::Case;
use std::fmt::Write;
use warpline::sim::Counters;
use warpline::{Device, Kernel, Matrix, Op, Options, SimOptions};

fn totals(kernel: Kernel) -> Counters {
    let device = Device::sim();
    let report = if kernel.op() == Op::Add {
        let (ones, options) = ([1.0; 4096], Options::new().kernel(kernel.name()));
        device.add_into(&ones, &ones, &mut [0.0; 4096], &options).unwrap()
    } else {
        Case::new([64; 3], Some(kernel.name())).check(&device).1
    };
    let mut totals = Counters::default();
    report.simulated.iter().for_each(|launch| totals += launch.report.totals);
    totals
}

#[test]
fn a_report_predicts_what_is_predicted_without_running() {
    let naive = Kernel::all().find(|kernel| kernel.name() == "naive").unwrap();
    let (ones, mut c) = ([1.0; 4096], [0.0; 4096]);
    let (square, c) = (Matrix::new(&ones, 64, 64), Matrix::new(&mut c, 64, 64));
    let report = Device::sim().gemm(1.0, square, square, 0.0, c, &Options::new().kernel("naive"));
    let reported = report.unwrap().simulated.remove(0).report.prediction;
    assert_eq!(reported, naive.predict(&[64; 3], SimOptions::new()).unwrap().pop());
}

#[test]
fn every_rung() {
    let mut table =
        "4096 floats, or 64×64×64. Global: requests/sectors. Shared: conflicts in loads, stores, copies.\n".to_owned();
    for kernel in Kernel::all() {
        let all = totals(kernel);
        let [load, store] =
            [all.global_load, all.global_store].map(|of| format!("{}/{}", of.requests, of.sectors));
        let conflicts =
            [all.shared_load, all.shared_store, all.shared_copy].map(|of| of.bank_conflicts);
        let name = kernel.name();
        writeln!(table, "{name:16} load {load:14} store {store:12} shared {conflicts:?}").unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn swapping_x_and_y_saves_three_sectors_in_four() {
    let sectors =
        |name| totals(Kernel::all().find(|k| k.name() == name).unwrap()).global_load.sectors;
    assert_eq!(["naive", "coalesced"].map(sectors), [139_264, 32_768]);
}
