//! Running the program in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub struct Folder {
    folder: TempDir,
    sees_gpus: bool,
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The binary lies in the bundle where there is no checkout.
fn binary() -> PathBuf {
    match std::env::var_os("WARPLINE_BUNDLE") {
        Some(bundle) => std::path::absolute(Path::new(&bundle).join("warpline")).unwrap(),
        None => env!("CARGO_BIN_EXE_warpline").into(),
    }
}

impl Folder {
    /// Programs run here see no GPU, so that the tests mean the same on every machine.
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), sees_gpus: false }
    }

    pub fn with_gpus() -> Self {
        Self { sees_gpus: true, ..Self::new() }
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn file_count(&self) -> usize {
        fs::read_dir(self.folder.path()).unwrap().count()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Predictions then say the same whether or not the machine has a ptxas.
        command.env("WARPLINE_PTXAS", "");
        if !self.sees_gpus {
            command.env("CUDA_VISIBLE_DEVICES", "");
        }
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.run_with_input(arguments, b"")
    }

    /// Runs it in another folder.
    pub fn run_in(&self, folder: impl AsRef<Path>, arguments: &str) -> Run {
        self.command(arguments).current_dir(folder).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &str, input: &[u8]) -> Run {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: status.code(), stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(self, status: i32) -> Self {
        assert_eq!((self.status, &*self.stdout), (Some(status), ""), "{}", self.stderr);
        self
    }

    /// Checks the whole of standard output.
    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        let run = self.succeeds();
        assert_eq!(run.stdout, expected, "{}", run.stderr);
        run
    }

    /// Checks that standard output holds these words, however they are wrapped or padded.
    #[track_caller]
    pub fn shows(self, expected: &str) -> Self {
        let words = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(expected), "no {expected:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, expected: &str) -> Self {
        assert!(self.stderr.contains(expected), "no {expected:?} in:\n{}", self.stderr);
        self
    }
}

/// A small array's .npy file, byte for byte as `numpy.save` writes it. `shape` is a Python tuple.
pub fn npy(shape: &str, values: &[f32]) -> Vec<u8> {
    npy_of(shape, values)
}

/// The same for floats of any size.
pub fn npy_of<T: bytemuck::Pod>(shape: &str, values: &[T]) -> Vec<u8> {
    let header =
        format!("{{'descr': '<f{}', 'fortran_order': False, 'shape': {shape}, }}", size_of::<T>());
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(values)].concat()
}

/// `a.npy` and `b.npy` in `folder`, and the file of their product. They hold small integers, so
/// that every order of summing gives the same bits.
pub fn with_product(folder: Folder, [m, n, k]: [usize; 3]) -> (Folder, Vec<u8>) {
    let a: Vec<_> = (0..m * k).map(|at| ((at / k % 5) * 3 + at % k % 7) as f32 - 8.0).collect();
    let b: Vec<_> = (0..k * n).map(|at| (at % 11) as f32 - 4.0).collect();
    let element = |i: usize, j: usize| (0..k).map(|p| a[i * k + p] * b[p * n + j]).sum::<f32>();
    let distinct_rows: Vec<_> = (0..5 * n).map(|at| element(at / n, at % n)).collect();
    let c: Vec<_> = distinct_rows.into_iter().cycle().take(m * n).collect();
    let file = |rows, columns, values| npy(&format!("({rows}, {columns})"), values);
    (folder.with("a.npy", file(m, k, &a)).with("b.npy", file(k, n, &b)), file(m, n, &c))
}

/// Checks the parts of the tour that are the same on every device.
pub fn check_tour(tour: Run) -> Run {
    let headings =
        ["1. The device", "2. 16 elements", "3. n = 1000", "4. A large add", "5. The matmul"];
    let mut tour = headings.into_iter().fold(tour.succeeds(), Run::shows);
    let (_, rest) = tour.stdout.split_once(headings[1]).unwrap();
    let (step, _) = rest.split_once("c = 0 11 22").unwrap();
    let mut printed: Vec<_> = step.lines().filter(|line| line.contains(": index ")).collect();
    printed.sort_unstable();
    let line = |i| format!("block {}, thread {}: index {i}, sum {}", i / 4, i % 4, 11 * i);
    assert!(printed.into_iter().map(str::trim).eq((0..8).map(line)), "{}", tour.stdout);
    tour = tour.shows("768 to 1023 232 24").shows("24 idle threads");
    tour.shows("Every result was verified")
}

/// Runs `operation` on two square files, one in Fortran order, and checks that the process's peak
/// memory is at most 1.3 times the three arrays.
#[cfg(target_os = "linux")]
pub fn check_peak_memory(folder: Folder, operation: &str, side: usize) {
    let c_order = npy(&format!("({side}, {side})"), &[]);
    let header = String::from_utf8_lossy(&c_order[10..]).replace("False", "True ");
    let fortran_order = [&c_order[..10], header.as_bytes()].concat();
    let ones = 1_f32.to_le_bytes().repeat(side * side);
    let file = |header: &[u8]| [header, &ones].concat();
    let folder = folder.with("a.npy", file(&c_order)).with("b.npy", file(&fortran_order));
    let mut child = folder.command(&format!("{operation} a.npy b.npy")).spawn().unwrap();
    // Once output has begun the peak is past, and the full pipe keeps the process alive.
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    let (peak, arrays) = (peak.parse::<f64>().unwrap() * 1024.0, 3.0 * ones.len() as f64);
    println!("{operation}: a peak of {peak} bytes for arrays of {arrays}");
    assert!((arrays..=1.3 * arrays).contains(&peak));
}
