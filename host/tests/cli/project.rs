//! What `new` and `build-ptx` write and refuse. `.ci/new-project` builds and runs a project.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The exit status, and what went to standard error.
fn warpline(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut program = Command::new(env!("CARGO_BIN_EXE_warpline"));
    let output = program.current_dir(folder).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_url_stays_text_in_the_manifest() {
    let folder = tempfile::tempdir().unwrap();
    let made = warpline(folder.path(), &["new", "demo", "--git", "file:///a\"\nPROJECT"]);
    assert_eq!(made.0, Some(0), "{}", made.1);
    let manifest = fs::read_to_string(folder.path().join("demo/Cargo.toml")).unwrap();
    assert!(manifest.contains(r#"nvvm = { git = "file:///a\"\u000APROJECT" }"#), "{manifest}");
}

#[test]
fn a_commit_is_pinned() {
    let folder = tempfile::tempdir().unwrap();
    warpline(folder.path(), &["new", "demo", "--git", "file:///a", "--rev", "abc123"]);
    let manifest = fs::read_to_string(folder.path().join("demo/Cargo.toml")).unwrap();
    assert!(manifest.contains(r#"nvvm = { git = "file:///a", rev = "abc123" }"#), "{manifest}");
}

#[test]
fn bad_input_is_refused_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("README.md"), "mine").unwrap();
    for (arguments, reason) in [
        (&["new", "."][..], "is not an empty folder"),
        (&["new", "README.md"], "is not an empty folder"),
        (&["new", "demo", "--git", "nowhere"], "neither a folder nor a URL"),
        (&["build-ptx", "absent", "-o", "ptx"], "is not a folder"),
    ] {
        let (status, error) = warpline(folder.path(), arguments);
        assert!(status == Some(2) && error.contains(reason), "{arguments:?}: {error}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("README.md")).unwrap(), "mine");
}
