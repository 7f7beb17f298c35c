//! The header, the exported names, and the C example built as a user would build it.

use crate::built::{library, source, stdout};
use std::fs;
use std::process::Command;

#[test]
fn the_header_is_up_to_date() {
    let config = cbindgen::Config::from_file(source("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source("src/lib.rs"));
    let (mut generated, path) = (Vec::new(), source("include/warpline.h"));
    builder.generate().unwrap().write(&mut generated);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    let remedy = "run `UPDATE_HEADER=1 cargo test -p warpline-capi header`";
    assert!(fs::read(path).unwrap() == generated, "warpline.h is stale: {remedy}");
}

#[test]
fn each_library_exports_only_its_own_names_and_needs_no_driver_to_load() {
    let symbols = |name, which| stdout(Command::new("nm").args(["-Dj", which]).arg(library(name)));
    let header = fs::read_to_string(source("include/warpline.h")).unwrap();
    let exported = symbols("warpline", "--defined-only");
    assert!(exported.lines().any(|name| name == "warpline_sgemm"), "{exported}");
    assert!(exported.lines().all(|name| header.contains(&format!("{name}("))), "{exported}");
    for name in ["leetgpu_add", "leetgpu_matmul"] {
        assert_eq!(symbols(name, "--defined-only"), "solve\n");
    }
    assert!(!symbols("warpline", "--undefined-only").lines().any(|name| name.starts_with("cu")));
}

#[test]
fn the_c_example_links_by_pkg_config_and_runs_with_and_without_a_driver() {
    let prefix = tempfile::tempdir().unwrap();
    let (libraries, program) = (prefix.path().join("lib"), prefix.path().join("example"));
    stdout(Command::new(source("install.sh")).arg(prefix.path()).arg(library("warpline")));
    let pkg_config = |question: &[&str]| {
        let mut command = Command::new("pkg-config");
        stdout(command.env("PKG_CONFIG_PATH", libraries.join("pkgconfig")).args(question))
    };
    assert_eq!(pkg_config(&["--modversion", "warpline"]).trim(), env!("CARGO_PKG_VERSION"));
    let flags = pkg_config(&["--cflags", "--libs", "warpline"]);
    let mut cc = Command::new("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror"]).arg(source("examples/example.c"));
    stdout(cc.args(flags.split_whitespace()).args(["-ldl", "-o"]).arg(&program));

    let mut example = Command::new(program);
    // On a machine with a driver, hiding its GPUs gives the same code.
    example.env("LD_LIBRARY_PATH", &libraries).env("CUDA_VISIBLE_DEVICES", "");
    let refused = example.output().unwrap();
    let message = String::from_utf8(refused.stderr).unwrap();
    assert!(message.starts_with("warpline error 3: no GPU: the NVIDIA driver"), "{message}");
    assert_eq!(refused.status.code(), Some(1));

    fs::copy(library("mock_driver"), libraries.join("libcuda.so.1")).unwrap();
    assert!(stdout(&mut example).ends_with("2 * A * B = [642, 1308]\n"));
}

#[test]
fn a_program_records_the_soname_and_one_that_recorded_the_bare_name_still_loads() {
    let prefix = tempfile::tempdir().unwrap();
    let in_prefix = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(prefix.path()).env("LD_LIBRARY_PATH", "lib");
        stdout(command.args(arguments.split_whitespace()))
    };
    let program = r#"
        #include <stdio.h>
        #include <warpline.h>
        int main(void) {
            printf("%s %d.%d.%d", warpline_version(), WARPLINE_VERSION_MAJOR,
                   WARPLINE_VERSION_MINOR, WARPLINE_VERSION_PATCH);
            return warpline_release_memory();
        }"#;
    let old_library = "void warpline_version(void) {} void warpline_release_memory(void) {}";
    fs::write(prefix.path().join("main.c"), program).unwrap();
    fs::write(prefix.path().join("old.c"), old_library).unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    let link =
        |name| format!("main.c -I{} -Llib -lwarpline -o {name}", source("include").display());
    in_prefix("cc", "-shared -fPIC -Wl,-soname,libwarpline.so old.c -o lib/libwarpline.so");
    in_prefix("cc", &link("old"));
    stdout(Command::new(source("install.sh")).arg(prefix.path()).arg(library("warpline")));
    in_prefix("cc", &link("new"));

    for (name, needed) in [("old", "[libwarpline.so]"), ("new", "[libwarpline.so.0]")] {
        assert!(in_prefix("readelf", &format!("-d {name}")).contains(needed));
        let printed = in_prefix(prefix.path().join(name).to_str().unwrap(), "");
        assert_eq!(printed, format!("{0} {0}", env!("CARGO_PKG_VERSION")));
    }
}
