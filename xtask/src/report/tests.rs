//! Every figure here is made up.

use benches::{Accuracy, Error, Failure, Group, Peer, Record, Row, Target, Work};

use super::{charts, tables, torch};

/// A row of 2 TFLOP, whose peer takes one second.
fn row(group: Group, name: &str, ratio: f64, target: Option<Target>) -> Row {
    Row {
        group,
        name: name.to_owned(),
        kernel: "imaginary".to_owned(),
        work: Work::Matmul([10_000; 3]),
        seconds: 1.0 / ratio,
        peer: Peer { name: "cuBLAS".to_owned(), seconds: 1.0 },
        target,
        accuracy: None,
        fell_back: false,
        fits_l2: false,
    }
}

fn fill(page: &str, record: &Record) -> anyhow::Result<String> {
    super::fill(page, |name| tables::section(name, record))
}

fn synthetic() -> Record {
    let floor = Some(Target::Ratio(0.9));
    Record {
        card: "Synthetic <card>".to_owned(),
        rows: vec![row(Group::Suite, "wins", 8.0, floor), row(Group::Suite, "loses", 0.5, floor)],
        ..Record::default()
    }
}

#[test]
fn a_table_shows_losses_with_wins_and_leaves_the_prose_alone() {
    let page = "Before\n<!-- report:matmul -->\nstale\n<!-- /report:matmul -->\nAfter\n";
    let expected = "Before\n<!-- report:matmul -->\n
| Work      | Cases |        Ratio | Mean |
| --------- | ----: | -----------: | ---: |
| The suite |     2 | 0.50 to 8.00 | 2.00 |

<!-- /report:matmul -->\nAfter\n";
    assert_eq!(fill(page, &synthetic()).unwrap(), expected);
    assert_eq!(fill(expected, &synthetic()).unwrap(), expected);
}

#[test]
fn a_marker_must_be_known_and_closed() {
    assert!(fill("<!-- report:matmul -->\nprose\n", &synthetic()).is_err());
    assert!(fill("<!-- report:sweet -->\n<!-- /report:sweet -->\n", &synthetic()).is_err());
}

#[test]
fn a_failed_shape_is_named_and_leaves_the_suite_without_a_mean() {
    let mut record = synthetic();
    let message = "the result is wrong".to_owned();
    record.failures.push(Failure { group: Group::Suite, name: "broken".to_owned(), message });
    let table = tables::section("matmul", &record).unwrap();
    assert!(table.contains("**failed**") && !table.contains("2.00"), "{table}");
    let targets = tables::section("targets", &record).unwrap();
    assert!(targets.contains("1 of its 2") && targets.contains("loses"), "{targets}");
    assert!(targets.contains("broken") && !targets.contains("wins"), "{targets}");
}

#[test]
fn a_near_miss_is_not_rounded_up_to_its_target() {
    let rows = vec![row(Group::Ordered, "close", 0.9699, Some(Target::Ratio(0.97)))];
    let table = tables::section("targets", &Record { rows, ..synthetic() }).unwrap();
    assert!(table.contains("0.96 times cuBLAS (target 0.97: **missed**)"), "{table}");
}

#[test]
fn speed_does_not_excuse_error() {
    let with_error = |norm| {
        let error = |norm| Error { norm, ..Error::default() };
        let accuracy = Some(Accuracy { ours: error(norm), peer: error(1e-6) });
        Row { accuracy, ..row(Group::SplitF16, "fast", 9.0, Some(Target::RatioAtHalfError(4.0))) }
    };
    assert_eq!(with_error(4e-7).meets_target(), Some(true));
    assert_eq!(with_error(6e-7).meets_target(), Some(false));
}

#[test]
fn a_bias_or_a_drift_misses_its_target() {
    let meets = |target, ours, peer| {
        let error = |size| Error { norm: f64::abs(size), bias: size, ..Error::default() };
        let accuracy = Some(Accuracy { ours: error(ours), peer: error(peer) });
        Row { accuracy, ..row(Group::Bias, "fast", 9.0, Some(target)) }.meets_target().unwrap()
    };
    assert!(meets(Target::Unbiased, -1.9e-8, 0.0) && !meets(Target::Unbiased, -2.1e-8, 0.0));
    assert!(meets(Target::Unbiased, 5e-8, -3e-8) && !meets(Target::Unbiased, f64::NAN, 0.0));
    assert!(meets(Target::PeersError, 1e-6, 2e-6) && !meets(Target::PeersError, 3e-6, 2e-6));
    assert!(meets(Target::Error(1e-5), 1e-6, 0.0) && !meets(Target::Error(1e-5), 2e-5, 1.0));
}

#[test]
fn a_chart_marks_its_losses_and_escapes_its_text() {
    let charts: Vec<_> = charts::all(&synthetic()).collect();
    let [("suite", svg)] = &charts[..] else { panic!("only the suite has rows") };
    assert_eq!(svg.matches("<rect class=\"win\"").count(), 1);
    assert_eq!(svg.matches("<rect class=\"other\"").count(), 1);
    assert!(svg.contains("Synthetic &lt;card&gt;"));
}

#[test]
fn a_model_that_misses_its_target_says_so() {
    let json = r#"{"card": "", "torch": "", "commit": "", "rows": [
        {"table": "models", "name": "slow", "seconds": 0.002, "peer_seconds": 0.003, "target": 1.6},
        {"table": "add", "name": "elsewhere", "seconds": 1, "peer_seconds": 1}
    ]}"#;
    let table = torch::section("models", &serde_json::from_str(json).unwrap()).unwrap();
    let rows: Vec<_> = table.lines().skip(2).collect();
    assert_eq!(rows, ["| slow |   2.00 |    3.00 |  1.50 | 1.6: **missed** |"]);
}
