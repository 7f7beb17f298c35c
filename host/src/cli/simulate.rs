//! `warpline simulate`: a whole CUDA program, with the simulator in place of its GPU.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgGroup;
use explain::words::inert;
use explain::{Arg, Array, Element, product};
use runtime::{Call, Job, News, Outcome};

use super::explain::{ARRAY, ArgSpec, BufferFile, Kind, Maker, PAGE, ResultFlags, check_outputs};
use super::files::{Hints, TextFlags, read_array, write_atomically, write_raw_npy};
use super::terminal::{complain, note};
use super::{Failure, Result};
use crate::launch::{Hardware, cards::Card};

const CALL: &str = "A function in place of main";
const EXAMPLES: &str = "\
Examples:
  warpline simulate vecadd.cu
  warpline simulate main.cpp kernels.cu -I include -D N=256 --report run.json -- input.txt
  warpline simulate solve.cu --call solve \\
      --arg 'f32[1000]=ramp' --arg @b.npy --arg 'f32[1000]' --arg i32=1000 --expect 2=sum.npy

Standard output is the program's own. Exit status: 1 for a finding; 2 if the program cannot be
built or run; otherwise the program's.";
const HEADERS: [&str; 3] = ["h", "cuh", "hpp"];
const REPORT: Kind = Kind { name: "a report", extensions: &["json"], start: b"{\n  \"name\"" };

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("buffers").args(["saves", "expects"]).multiple(true).requires("call"))]
pub(crate) struct Args {
    /// .cu and .cpp files, or one program built with `nvcc -cudart shared`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Look for headers in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Stand in for this card, such as A100
    #[arg(long, value_name = "NAME", default_value = "H100")]
    card: &'static Card,
    /// Decides the order of blocks and warps, and random buffers
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The warp instructions after which a block that makes no progress counts as endless
    #[arg(long, value_name = "N", default_value_t = sim::limits::STEPS)]
    step_limit: u64,
    /// Write the findings, warnings, launches and other operations as JSON
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// Write a page that shows the allocations, copies and launches in order
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit with 1 for a warning too
    #[arg(long)]
    strict: bool,
    /// The program's own arguments
    #[arg(last = true, value_name = "ARG", conflicts_with = "call")]
    words: Vec<OsString>,

    /// Call this host function, such as LeetGPU's `solve`
    #[arg(long, value_name = "NAME", help_heading = CALL)]
    call: Option<String>,
    /// Its next argument: a number or a device buffer, as `warpline explain --help` lists them
    #[arg(long = "arg", value_name = "SPEC", requires = "call", help_heading = CALL)]
    arguments: Vec<ArgSpec>,
    #[command(flatten, next_help_heading = CALL)]
    results: ResultFlags,
    #[command(flatten)]
    text: TextFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let [hints, expected_hints] = args.text.hints();
    let ResultFlags { saves, expects, rtol, atol } = &args.results;
    let arguments = Maker::new(hints, args.seed).arguments(&args.arguments)?;
    let expected = expects
        .iter()
        .map(|it| expectation(it, &expected_hints, &arguments))
        .collect::<Result<Vec<_>>>()?;
    saves.iter().try_for_each(|save| buffer(save, &arguments).map(drop))?;
    let inputs = args.files.iter().chain(expects.iter().map(|expect| &expect.path));
    let outputs = saves.iter().map(|save| (&save.path, &ARRAY));
    check_outputs(
        inputs.chain(args.arguments.iter().flat_map(ArgSpec::files)),
        outputs
            .chain(args.report.iter().map(|path| (path, &REPORT)))
            .chain(args.html.iter().map(|path| (path, &PAGE))),
    )?;

    // `*.cu *.h` is a natural way to name a project.
    let is_header =
        |it: &PathBuf| it.extension().is_some_and(|it| HEADERS.iter().any(|own| it == *own));
    let mut files = args.files.clone();
    files.retain(|file| !is_header(file) || args.files.iter().all(is_header));
    let job = Job {
        files: &files,
        includes: &args.includes,
        defines: &args.defines,
        arguments: &args.words,
        call: args.call.as_deref().map(|function| Call { function, arguments: &arguments }),
        card: Hardware::of(args.card).gpu(),
        seed: args.seed,
        step_limit: args.step_limit,
        listener: &tell,
    };
    let Outcome { mut report, buffers, refusal } = runtime::run(&job).map_err(Failure::Input)?;

    let result = |file: &BufferFile| buffers.iter().flatten().find(|it| it.name == file.buffer);
    for (file, right) in expects.iter().zip(&expected) {
        result(file)
            .inspect(|it| report.check(&it.name, &it.array, &it.unwritten, right, [*rtol, *atol]));
    }
    for (save, buffer) in saves.iter().filter_map(|save| Some((save, result(save)?))) {
        write_atomically(&save.path, |out| write_raw_npy(out, &buffer.array))?;
        note(format_args!("wrote {}", save.path.display()));
    }
    if let Some(path) = &args.report {
        write_atomically(path, |out| writeln!(out, "{}", report.json()))?;
    }
    if let Some(path) = &args.html {
        write_atomically(path, |out| out.write_all(report.page().as_bytes()))?;
        note(format_args!("wrote {}", path.display()));
    }
    if let Some(why) = refusal {
        return Err(Failure::Input(why));
    }
    report.wrong_result.iter().for_each(|how| note(format_args!("the result is wrong: {how}")));
    report.times().inspect(|table| complain(table));
    note(report.summary());
    let has_failed = !report.findings.is_empty()
        || report.wrong_result.is_some()
        || args.strict && !report.warnings.is_empty();
    match (report.status, &args.call) {
        _ if has_failed => Err(Failure::Status(1)),
        (Some(0), Some(function)) if buffers.is_none() => {
            Err(Failure::Input(format!("`{function}` ends the program, and never returns")))
        }
        (Some(0), _) => Ok(()),
        (status, _) => Err(Failure::Status(status.unwrap_or(1) as u8)),
    }
}

fn tell(news: News) {
    match news {
        News::Finding(finding) => complain(finding.quoted('!')),
        News::Warning(warning) => complain(warning.quoted('?')),
        News::Compiler(text) => complain(text),
        News::Note(text) => note(text),
    }
}

/// The array that an argument starts with.
fn buffer<'a>(file: &BufferFile, arguments: &'a [Arg]) -> Result<&'a Array> {
    let position = file.buffer.strip_prefix("arg").and_then(|it| it.parse::<usize>().ok());
    match position.and_then(|at| arguments.get(at)) {
        Some(Arg::Pointer(array)) => Ok(array),
        _ => Err(Failure::Input(format!("{} is not a buffer", file.buffer))),
    }
}

fn expectation(file: &BufferFile, hints: &Hints, arguments: &[Arg]) -> Result<Array> {
    let (own, right) = (buffer(file, arguments)?, read_array(&file.path, Element::F64, hints)?);
    let [has, expected] = [own.shape(), right.shape()].map(product);
    if has == expected {
        return Ok(right);
    }
    let cause = format!("{} has a length of {has}, and {expected} are expected", file.buffer);
    Err(Failure::Input(inert(&format!("--expect {}: {cause}", file.path.display()))))
}
