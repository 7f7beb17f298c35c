//! The docs quote `explain`. These tests keep the quotes true, and `UPDATE_DOCS=1` rewrites them.

use std::{env, fs};

use serde_json::Value;

use super::{REPOSITORY, explain, report};

fn assert_current(page: &str, refresh: impl Fn(&str) -> String) {
    let path = format!("{REPOSITORY}/docs/{page}");
    let written = fs::read_to_string(&path).unwrap();
    let current = refresh(&written);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, current).unwrap();
    } else {
        let remedy = "UPDATE_DOCS=1 cargo test -p host --test cli docs";
        assert!(written == current, "docs/{page} is out of date: run `{remedy}`");
    }
}

/// Replaces what lies between each `open` and the next `close`.
fn rewrite(text: &str, open: &str, close: &str, contents: impl Fn(&str) -> String) -> String {
    let mut parts = text.split(open);
    let mut rewritten = parts.next().unwrap().to_owned();
    assert!(rewritten.len() < text.len(), "the page has no {open}");
    for part in parts {
        let (old, rest) = part.split_once(close).unwrap();
        rewritten += &[open, &contents(old), close, rest].concat();
    }
    rewritten
}

#[test]
fn the_manual_quotes_real_output() {
    assert_current("debugging.md", |page| {
        rewrite(page, "```console\n$ warpline explain ", "```", |quote| {
            let flags = quote.lines().next().unwrap();
            let output = explain(&flags.replace('\'', "")).stdout;
            format!("{flags}\n…\n{}", &output[output.find("Lines\n").unwrap()..])
        })
    });
}

#[test]
fn the_json_has_every_field_that_the_manual_lists() {
    let page = fs::read_to_string(format!("{REPOSITORY}/docs/debugging.md")).unwrap();
    let table = page.split_once("| Field | Holds |").unwrap().1.split_once("\n\n").unwrap().0;
    let race = "--ptx host/tests/cli/explain/reverse.ptx --grid 1 --block 64 --arg f32[64]=1 \
                --arg f32[64] --arg i32=8 --arg i32=0 --vs reverse";
    let json = report(race, 1).to_string();
    for field in table.split('`').skip(1).step_by(2) {
        assert!(json.contains(&format!("\"{field}\":")), "{field}");
    }
}

#[test]
fn the_ladder_quotes_real_counters() {
    assert_current("kernels.md", |page| {
        rewrite(page, "<!-- counters -->\n", "<!-- /counters -->", counters_table)
    });
}

/// A table's first heading holds the flags, its other headings name counters, and each row starts
/// with a kernel.
fn counters_table(old: &str) -> String {
    let head = old.lines().next().unwrap();
    let headings: Vec<_> = head.trim_matches('|').split('|').map(str::trim).collect();
    let (flags, counters) = (headings[0].trim_matches('`'), &headings[1..]);
    let mut table = format!("{head}\n|---|{}\n", "--:|".repeat(counters.len()));
    for kernel in old.lines().skip(1).filter_map(|row| row.split('`').nth(1)) {
        let report = report(&format!("{kernel} {flags}"), 0);
        let cells: Vec<_> = counters.iter().map(|heading| counter(&report, heading)).collect();
        table += &format!("| `{kernel}` | {} |\n", cells.join(" | "));
    }
    table
}

fn counter(report: &Value, heading: &str) -> String {
    let total = match heading {
        "Warp instructions" => &report["warp_instructions"],
        "Sectors loaded" => &report["global_load"]["sectors"],
        "Shared loads" => &report["shared_load"]["requests"],
        _ => panic!("no counter is called {heading}"),
    };
    indicatif::HumanCount(total.as_u64().unwrap()).to_string()
}
