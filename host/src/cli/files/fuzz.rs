//! Seeded fuzzing of both readers. `WARPLINE_FUZZ_ROUNDS` makes it run for longer.

use std::io::Cursor;

use fastrand::Rng;

use super::source::Source;
use super::{Hints, npy, text};
use crate::cli::progress::Progress;

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let rounds = std::env::var("WARPLINE_FUZZ_ROUNDS").map_or(2000, |n| n.parse().unwrap());
    (0..rounds).map(|seed| (seed, Rng::with_seed(seed)))
}

fn source(bytes: &[u8]) -> Source {
    Source::new(Cursor::new(bytes.to_vec()), Some(bytes.len() as u64)).unwrap()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let tokens: Vec<_> = ", ; \t \n \r \" ' # . - e 0 1 99999999999 ( ) [ { L x é − sep= \u{a0}"
        .split(' ')
        .collect();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..=bytes.len());
        let end = (at + rng.usize(..4)).min(bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, rng.u8(..)),
            2 => bytes.insert(at, b' '),
            3 => drop(bytes.drain(at..end)),
            _ => drop(bytes.splice(at..end, pick(rng, &tokens).bytes())),
        }
    }
}

/// A random matrix in a random dialect: its text, its width and its values.
fn random_table(rng: &mut Rng) -> (String, usize, Vec<f32>) {
    let (rows, columns) = (rng.usize(1..6), rng.usize(1..6));
    let scale = pick(rng, &[1.0, 0.5, 0.125]);
    let values: Vec<_> = (0..rows * columns).map(|_| rng.i32(-99..9999) as f32 * scale).collect();
    let delimiter = pick(rng, &[",", ", ", ";", "\t", " ", "|"]);
    // One column with decimal commas is the same text as two columns.
    let decimal =
        if delimiter.contains(',') || columns == 1 { "." } else { pick(rng, &[".", ","]) };
    let (quote, end) = (pick(rng, &["", "", "\""]), pick(rng, &["\n", "\r\n", "\r", "\n\n"]));
    let (has_header, style) = (rng.bool(), rng.u8(..3));
    let has_index = has_header && rng.bool() && delimiter != " ";
    let line = |label: String, cells: Vec<String>| {
        let cells = has_index.then_some(label).into_iter().chain(cells);
        cells.map(|cell| format!("{quote}{cell}{quote}")).collect::<Vec<_>>().join(delimiter) + end
    };
    let mut text =
        pick(rng, &["", "\u{feff}", "# 1,2\n", "Results of the last run\n\n"]).to_owned();
    if has_header {
        text += &line(String::new(), (0..columns).map(|column| format!("c{column}")).collect());
    }
    for (row, values) in values.chunks(columns).enumerate() {
        let written = values.iter().map(|value| match style {
            0 => format!("{value}"),
            1 => format!("{value:?}"),
            _ => format!("{value:e}"),
        });
        text += &line(row.to_string(), written.map(|cell| cell.replace('.', decimal)).collect());
    }
    (text, columns, values)
}

#[test]
fn any_dialect_is_read_rightly_or_called_ambiguous() {
    let (mut read, mut ambiguous) = (0, 0);
    for (seed, mut rng) in seeds() {
        let (text, columns, values) = random_table(&mut rng);
        match text::read(
            source(text.as_bytes()),
            &Hints::default(),
            text::to_f32,
            &Progress::hidden(),
        ) {
            Ok(table) => {
                let found = (table.shape.sizes()[1], table.values);
                assert_eq!(found, (columns, values), "seed {seed}: {text:?}");
                read += 1;
            }
            Err(fault) => {
                assert!(fault.starts_with("ambiguous"), "seed {seed}: {text:?}: {fault}");
                ambiguous += 1;
            }
        }
    }
    assert!(ambiguous * 50 < read, "{ambiguous} ambiguous, {read} read");
}

#[test]
fn damaged_text_gives_a_whole_table_or_a_message() {
    for (seed, mut rng) in seeds() {
        let mut bytes = random_table(&mut rng).0.into_bytes();
        mutate(&mut rng, &mut bytes);
        let answers = [None, None, Some(true), Some(false)];
        let mut hints = Hints::default();
        (hints.header, hints.index) = (pick(&mut rng, &answers), pick(&mut rng, &answers));
        if let Ok(table) = text::read(source(&bytes), &hints, text::to_f32, &Progress::hidden()) {
            assert_eq!(table.shape.elements(), table.values.len(), "seed {seed}");
            assert!(!table.values.is_empty(), "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_npy_gives_a_whole_array_or_a_message() {
    for (seed, mut rng) in seeds() {
        let descr = pick(&mut rng, &["<f4", ">i4", "|u4"]);
        let shape = pick(&mut rng, &["(6,)", "(2, 3)", "(1, 2, 3)"]);
        let mut bytes = npy::tests::file(descr, rng.bool(), shape, &[7; 24]);
        // Most rounds mend the header's length, so that the damage reaches its parser.
        let mut header = bytes[10..bytes.len() - 24].to_vec();
        if rng.u8(..4) == 0 {
            mutate(&mut rng, &mut bytes);
        } else {
            mutate(&mut rng, &mut header);
            bytes = [&bytes[..8], &(header.len() as u16).to_le_bytes(), &header, &[7; 24]].concat();
        }
        if let Ok(reader) = npy::Reader::open(source(&bytes)) {
            let elements = reader.shape().elements();
            let (values, _) = reader.read_f32(&Progress::hidden()).unwrap();
            assert_eq!(values.len(), elements, "seed {seed}");
        }
    }
}
