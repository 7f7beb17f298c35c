//! `warpline accelerate`, on small C programs. Their products are too small to be taken, so the
//! statistics show that a call came to Warpline, and its status which cuBLAS it went on to.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use crate::program::{Folder, Run};

/// A cuBLAS whose product returns its version.
const CUBLAS: &str = "
    int cublasSgemm_v2() { return VERSION; }
    int cublasGetStream_v2() { return 0; }
    int cublasGetMathMode() { return 0; }
    int cublasGetPointerMode_v2() { return 0; }
    int cublasGetSmCountTarget() { return 0; }";

const HEADER: &str = "
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    typedef int Function();
    Function cublasSgemm_v2;
    static float one = 1;
    #define CALL(sgemm) ((Function *)(sgemm))(&one, 0, 0, 1, 1, 1, &one, 256L, 1L, 512L, 1L, &one, 768L, 1L)
";

const LINKED: &str = r#"int main() { printf("%d", CALL(cublasSgemm_v2)); }"#;

/// Two versions of cuBLAS with versioned symbols, in a folder that only an RPATH names.
fn with_cublas() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("lib")).unwrap();
    for version in [12, 13] {
        let name = format!("libcublas.so.{version}");
        let flags = format!("-shared -DVERSION={version} -Wl,-soname,{name},--default-symver");
        compile(&folder, CUBLAS, &format!("lib/{name}"), &flags);
    }
    folder
}

fn compile(folder: &Folder, source: &str, output: &str, flags: &str) {
    std::fs::write(folder.path("source.c"), format!("{HEADER}{source}")).unwrap();
    let status = Command::new("cc")
        .args(["-std=gnu11", "-fPIC", "source.c", "-o", output, "-Wl,-rpath,$ORIGIN/lib", "-ldl"])
        .args(flags.split_whitespace())
        .current_dir(folder.path(""))
        .status();
    assert!(status.unwrap().success());
}

fn accelerate(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(&format!("accelerate {arguments}"));
    // One copy of the library serves all these tests.
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env("TMPDIR", folder.path(""));
    command
}

fn run(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

fn left(count: u32) -> String {
    format!(
        "warpline: nothing was taken, of {count} calls to cuBLAS and cuSOLVER\n{count:>10}  sgemm  left   small\n"
    )
}

#[test]
fn a_linked_programs_calls_arrive_however_it_is_bound() {
    let folder = with_cublas();
    let source = r#"int main() { printf("%d", cublasSgemm_v2(&one, 0, 0, 1, 1, 1, &one, 4L, 1L, 8L, 1L, &one, 12L, 1L)); }"#;
    for flags in ["-Wl,-z,lazy", "-Wl,-z,relro,-z,now", "-fno-plt", "-fno-PIC -no-pie"] {
        compile(&folder, source, "program", &format!("lib/libcublas.so.13 {flags}"));
        // Without `--stats`, it is told only because nothing was taken.
        assert_eq!(run(&mut accelerate(&folder, "-- ./program")).prints("13").stderr, left(1));
    }
}

#[test]
fn later_libraries_are_served_each_by_its_own_cublas() {
    let folder = with_cublas();
    for version in [12, 13] {
        let flags = format!("-shared lib/libcublas.so.{version} -Wl,-rpath,$ORIGIN");
        let source = "int multiply() { return CALL(cublasSgemm_v2); }";
        compile(&folder, source, &format!("lib/plugin{version}.so"), &flags);
    }
    let program = r#"int main() {
        void *old = dlopen("plugin12.so", RTLD_LAZY), *new = dlopen("plugin13.so", RTLD_NOW);
        printf("%d ", ((Function *)dlsym(old, "multiply"))());
        printf("%d ", ((Function *)dlsym(new, "multiply"))());
        printf("%d ", CALL(dlsym(dlopen("libcublas.so.12", RTLD_LAZY), "cublasSgemm_v2")));
        printf("%d ", dlsym(RTLD_DEFAULT, "cublasSgemm_v2") == NULL && dlerror() != NULL);
        dlclose(new), new = dlopen("plugin13.so", RTLD_NOW);
        printf("%d", ((Function *)dlsym(new, "multiply"))());
    }"#;
    compile(&folder, program, "program", "");
    let run = run(&mut accelerate(&folder, "--stats -- ./program"));
    assert_eq!(run.prints("12 13 12 1 13").stderr, left(4));
}

#[test]
fn somebody_elses_wrapper_still_gets_what_is_left() {
    let folder = with_cublas();
    let wrapper =
        r#"int cublasSgemm_v2() { return 100 + CALL(dlsym(RTLD_NEXT, "cublasSgemm_v2")); }"#;
    compile(&folder, wrapper, "wrapper.so", "-shared");
    compile(&folder, LINKED, "program", "lib/libcublas.so.13 -Wl,-z,now");
    let run = run(accelerate(&folder, "--stats -- ./program").env("LD_PRELOAD", "./wrapper.so"));
    assert_eq!(run.prints("113").stderr, left(1));
}

#[test]
fn the_statistics_cover_all_processes_however_the_first_ends() {
    let folder = with_cublas();
    compile(&folder, LINKED, "program", "lib/libcublas.so.13");
    let files = folder.file_count();
    for (ending, code, signal) in [("exit 7", Some(7), None), ("kill -9 $$", None, Some(9))] {
        let script = format!("./program; ./program; {ending}");
        let Output { status, stderr, .. } =
            accelerate(&folder, "--stats -- sh -c").arg(script).output().unwrap();
        assert_eq!((status.code(), status.signal()), (code, signal));
        assert_eq!(String::from_utf8(stderr).unwrap(), left(2));
        assert_eq!(folder.file_count(), files);
    }
}

#[test]
fn a_program_without_a_gpu_does_not_notice() {
    let folder = Folder::new();
    let script = "echo $$ \"$0\"; cat; grep ^Sig[BI] /proc/self/status";
    let outputs = [accelerate(&folder, "-- sh"), Command::new("sh")].map(|mut command| {
        let piped = std::process::Stdio::piped;
        command.args(["-c", script, "--stats a b"]).stdin(piped()).stdout(piped()).stderr(piped());
        let mut child = command.spawn().unwrap();
        let id = child.id().to_string();
        child.stdin.take().unwrap().write_all(b"input\n").unwrap();
        let run = Run::from(child.wait_with_output().unwrap()).succeeds();
        (run.stdout.strip_prefix(&id).unwrap().to_owned(), run.stderr)
    });
    assert_eq!(outputs[0], outputs[1]);
    // `cat` closes standard error as it exits.
    run(&mut accelerate(&folder, "--stats -- cat"))
        .prints("")
        .says("nothing was taken: the program made no");
}

#[test]
fn what_cannot_be_done_is_said() {
    let folder = Folder::new();
    run(&mut accelerate(&folder, "--stats -- ./absent")).fails(2).says("cannot run \"./absent\"");
    assert_eq!(folder.file_count(), 0);
    run(accelerate(&folder, "-- true").env("XDG_CACHE_HOME", folder.path("a b")))
        .fails(1)
        .says("XDG_CACHE_HOME");
}
