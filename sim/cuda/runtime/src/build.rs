//! Compiles the program, and the runtime library that it will run on.
//!
//! nvcc passes its arguments through a shell, so none of the user's text goes among them. Each
//! source is included by a file of ours, macros lie in a header, and folders in `CPATH`.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use object::{Object, ObjectSymbol};
use tempfile::TempDir;

use crate::job::{Job, News, architecture};
use crate::toolkit;

type Result<T = ()> = std::result::Result<T, String>;

const SOURCES: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];
/// What nvcc says of device code that uses another file's function or variable.
const UNLINKED: [&str; 2] = ["Unresolved extern", "is treated as a static definition"];
const OURS: [(&str, &str); 5] = [
    ("cuda_profiler_api.h", include_str!("../c/cuda_profiler_api.h")),
    ("link.c", include_str!("../c/link.c")),
    ("runtime.c", include_str!("../c/runtime.c")),
    ("forward.h", include_str!("../c/forward.h")),
    ("call.h", include_str!("../c/call.h")),
];
const LINKING: [&str; 5] =
    ["--cudart=none", "--cudadevrt=none", "--no-device-link", "-lpthread", "-ldl"];
const LIBRARY: &str = "libcudart.so";

/// A program that is ready to start.
pub(crate) struct Built {
    pub program: PathBuf,
    pub library: PathBuf,
    /// Holds the library, and the program unless the user built it.
    pub folder: TempDir,
}

struct Builder<'a> {
    job: &'a Job<'a>,
    nvcc: PathBuf,
    folder: &'a Path,
    uses_openmp: bool,
}

fn about(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

fn source_kind(path: &Path) -> Option<&'static str> {
    SOURCES.into_iter().find(|&kind| path.extension().is_some_and(|own| own == kind))
}

/// `served` are the functions that the simulator has.
pub(crate) fn build(job: &Job, served: &[&str]) -> Result<Built> {
    let read = |path: &PathBuf| fs::read(path).map_err(|error| about(path, error));
    let contents = job.files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let folder = tempfile::Builder::new().prefix("warpline-build-").tempdir();
    let folder = folder.map_err(|error| about(&env::temp_dir(), error))?;
    let runtime = match job.files.iter().position(|path| source_kind(path).is_none()) {
        Some(at) => {
            Some(needed_runtime(job, &contents[at]).map_err(|it| about(&job.files[at], it))?)
        }
        None => None,
    };
    let uses_openmp = runtime.is_none() && contents.iter().any(|text| mentions(text, "omp"));
    let builder =
        Builder { job, nvcc: toolkit::nvcc(folder.path())?, folder: folder.path(), uses_openmp };
    OURS.iter().try_for_each(|(name, text)| builder.write(name, text))?;
    let program = if let Some(runtime) = runtime {
        builder.library(&contents, served, &runtime)?;
        std::path::absolute(&job.files[0]).map_err(|error| about(&job.files[0], error))?
    } else {
        let objects = builder.objects(&contents, false)?;
        let code = objects.iter().map(|name| read(&builder.folder.join(name)));
        builder.library(&code.collect::<Result<Vec<_>>>()?, served, LIBRARY)?;
        let mut link = builder.nvcc();
        link.args(LINKING).args(objects).args(["-L.", "-lcudart", "-o", "program"]);
        builder.tell(builder.wait(start(&mut link)?)?)?;
        builder.folder.join("program")
    };
    Ok(Built { program, library: folder.path().join(LIBRARY), folder })
}

/// The name by which a program that the user built asks for its runtime library.
fn needed_runtime(job: &Job, bytes: &[u8]) -> std::result::Result<String, &'static str> {
    let file =
        object::File::parse(bytes).map_err(|_| "this is no .cu or .cpp file, and no program")?;
    if job.files.len() > 1 || job.call.is_some() || job.includes.len() + job.defines.len() > 0 {
        return Err("a program that is already built goes alone, with no source, -I, -D or --call");
    }
    let needed = file.import_libraries().into_iter().flatten().flatten();
    let mut libraries = needed.filter_map(|library| str::from_utf8(library.name()).ok());
    let is_runtime = |name: &&str| {
        name.strip_prefix("libcudart.so.").is_some_and(|major| major.parse::<u8>().is_ok())
    };
    libraries.find(is_runtime).map(str::to_owned).ok_or(
        "this program does not load CUDA's runtime as a library, so the simulator cannot replace \
         it. Give its sources, or build it with `nvcc -cudart shared -g -lineinfo`",
    )
}

fn mentions(text: &[u8], name: &str) -> bool {
    let mut words = text.split(|&it| !it.is_ascii_alphanumeric() && it != b'_');
    words.any(|word| !word.is_empty() && word == name.as_bytes())
}

fn start(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|error| about(command.get_program().as_ref(), error))
}

impl Builder<'_> {
    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(|error| about(&path, error))
    }

    fn nvcc(&self) -> Command {
        let mut command = Command::new(&self.nvcc);
        command
            .current_dir(self.folder)
            .env("TMPDIR", self.folder)
            .arg("-Wno-deprecated-gpu-targets");
        command.args(self.uses_openmp.then_some("-Xcompiler=-fopenmp"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Whether nvcc succeeds, and what it says.
    fn wait(&self, nvcc: Child) -> Result<(bool, String)> {
        let output = nvcc.wait_with_output().map_err(|error| about(&self.nvcc, error))?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let lines = said.lines().filter(|line| !line.starts_with("In file included from unit"));
        Ok((output.status.success(), lines.collect::<Vec<_>>().join("\n")))
    }

    fn tell(&self, (has_succeeded, said): (bool, String)) -> Result {
        if !said.trim().is_empty() {
            (self.job.listener)(News::Compiler(said.trim_end()));
        }
        if has_succeeded { Ok(()) } else { Err(diagnose(&said)) }
    }

    /// Compiles each source, and returns the objects' names. Device code is linked across files
    /// only where it must be, since that forbids a variable's definition in a header.
    fn objects(&self, contents: &[Vec<u8>], is_linked: bool) -> Result<Vec<String>> {
        self.write("macros.h", self.macros()?)?;
        let folders = self.job.includes.iter().filter_map(|it| std::path::absolute(it).ok());
        let inherited = env::var_os("CPATH");
        let folders = env::join_paths(folders.chain(inherited.iter().flat_map(env::split_paths)));
        let folders = folders.map_err(|_| "the path of a folder after -I cannot hold a colon")?;
        let target = match (architecture(self.job.card), self.job.card.capability) {
            (_, (9, 0)) => "90a".to_owned(),
            (number, _) => number.to_string(),
        };
        let (caller, mut commands) = (self.caller(contents)?, Vec::new());
        for (at, path) in self.job.files.iter().enumerate() {
            let name = format!("unit{at}.{}", source_kind(path).unwrap_or_default());
            self.write(&name, self.unit(path, caller == Some(at))?)?;
            let command = commands.push_mut(self.nvcc());
            command.env("CPATH", &folders).args(["-std=c++17", "--extended-lambda", "-lineinfo"]);
            command.arg("--expt-relaxed-constexpr").args(is_linked.then_some("-rdc=true"));
            // The machine code is never run, but it has each kernel's count of registers.
            command
                .arg(format!("-gencode=arch=compute_{target},code=[sm_{target},compute_{target}]"));
            command.args(["-Xcompiler=-g1,-imacros,macros.h,-idirafter,.", "-c", &name]);
        }
        let mut ends = Vec::new();
        for batch in commands.chunks_mut(thread::available_parallelism().map_or(1, usize::from)) {
            let running: Vec<_> = batch.iter_mut().map(start).collect();
            ends.extend(running.into_iter().map(|nvcc| self.wait(nvcc?)));
        }
        let ends = ends.into_iter().collect::<Result<Vec<_>>>()?;
        let needs_link = |(_, said): &(_, String)| UNLINKED.iter().any(|it| said.contains(it));
        if !is_linked && ends.len() > 1 && ends.iter().any(needs_link) {
            return self.objects(contents, true);
        }
        ends.into_iter().try_for_each(|end| self.tell(end))?;
        Ok((0..commands.len()).map(|at| format!("unit{at}.o")).collect())
    }

    fn macros(&self) -> Result<String> {
        let line = |define: &String| match define.split_once('=').unwrap_or((define, "1")) {
            _ if define.contains('\n') => Err(format!("-D {define:?} is more than one line")),
            (name, value) => Ok(format!("#define {name} {value}\n")),
        };
        self.job.defines.iter().map(line).collect()
    }

    /// The source in which the function to call is to be found, if there is one to call.
    fn caller(&self, contents: &[Vec<u8>]) -> Result<Option<usize>> {
        let Some(call) = self.job.call else { return Ok(None) };
        let missing = || format!("no source has a function `{}`", call.function);
        contents.iter().position(|it| mentions(it, call.function)).ok_or_else(missing).map(Some)
    }

    fn unit(&self, source: &Path, is_caller: bool) -> Result<Vec<u8>> {
        let path = std::path::absolute(source).map_err(|error| about(source, error))?;
        let path = path.as_os_str().as_bytes();
        if path.contains(&b'"') || path.contains(&b'\n') {
            return Err(about(source, "C++ cannot include a path with a quote or a line break"));
        }
        let (before, after) = match self.job.call {
            Some(call) if is_caller => (
                "#define main replaced_main\n",
                format!(
                    "#undef main\n#include \"call.h\"\nint main() {{ return warpline_call::run({}); }}\n",
                    call.function
                ),
            ),
            Some(_) => ("#define main replaced_main\n", String::new()),
            None => ("", String::new()),
        };
        Ok([before.as_bytes(), b"#include \"", path, b"\"\n", after.as_bytes()].concat())
    }

    /// Builds a library with every function of NVIDIA's that `code` needs. Those that the simulator
    /// lacks are an error only if they are called.
    fn library(&self, code: &[Vec<u8>], served: &[&str], name: &str) -> Result {
        let mut functions = BTreeSet::from_iter(served.iter().copied());
        for file in code.iter().filter_map(|bytes| object::File::parse(&**bytes).ok()) {
            let symbols = file.symbols().chain(file.dynamic_symbols());
            let needed = symbols.filter(|it| it.is_undefined()).filter_map(|it| it.name().ok());
            let is_plain =
                |name: &&str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
            functions.extend(needed.filter(is_plain).filter(|name| toolkit::is_nvidia_s(name)));
        }
        let mut forwarders = "#include \"forward.h\"\n".to_owned();
        for function in functions {
            let is_image = function.starts_with("__cudaRegisterLinkedBinary");
            _ = writeln!(forwarders, "{}({function})", if is_image { "IMAGE" } else { "FORWARD" });
        }
        self.write("forward.c", forwarders)?;
        // What replaces the C library's functions must have no version, or nothing would find it.
        self.write("versions", format!("{name} {{ global: cuda*; __cuda*; }};"))?;
        self.write("card.h", self.card())?;
        let mut command = self.nvcc();
        command.args(LINKING).args([
            "--shared",
            "-Xcompiler=-fPIC,-w,-imacros,card.h",
            "-o",
            LIBRARY,
        ]);
        command.arg(format!("-Xlinker=-soname,{name},--version-script,versions,-Bsymbolic"));
        self.tell(self.wait(start(command.args(["link.c", "runtime.c", "forward.c"]))?)?)
    }

    fn card(&self) -> String {
        let (card, room) = (self.job.card, self.job.card.multiprocessor());
        let values: [(_, &dyn Display); _] = [
            ("NAME", &format!("{:?}", card.name)),
            ("MAJOR", &card.capability.0),
            ("MINOR", &card.capability.1),
            ("MULTIPROCESSORS", &card.multiprocessors),
            ("MEGAFLOPS", &((card.fp32 * 1e6) as u64)),
            ("MEGABYTES_A_SECOND", &((card.bandwidth * 1e3) as u64)),
            ("BYTES", &sim::limits::GLOBAL_BYTES),
            ("THREADS", &(32 * room.warps)),
            ("BLOCKS", &room.blocks),
            ("SHARED", &room.shared_bytes),
            ("RESERVED", &room.reserved_bytes),
        ];
        values.iter().map(|(name, value)| format!("#define CARD_{name} {value}\n")).collect()
    }
}

/// Why a build failed, from what the compiler said.
fn diagnose(said: &str) -> String {
    let missing =
        said.lines().find_map(|line| line.split_once(": No such file")?.0.rsplit(' ').next());
    let has_compiler =
        explain::toolkit::on_path("g++").is_some() || env::var_os("NVCC_CCBIN").is_some();
    let cause = match (missing, missing.and_then(toolkit::library_of)) {
        (Some("curand_kernel.h"), _) => "it needs cuRAND's headers: pip install nvidia-curand",
        (Some(header), _) if header.starts_with("nvtx3/") => {
            "it needs NVTX's headers: pip install nvidia-nvtx"
        }
        (_, Some(library)) => &format!("it needs {library}, which the simulator does not have"),
        _ if said.contains("undefined reference to `main'") => {
            "it has no `main`. To run a function such as `solve`, give --call and its arguments"
        }
        _ if said.contains("separate compilation") => "the simulator has no dynamic parallelism",
        _ if said.contains(UNLINKED[0]) => "give the file that defines that function too",
        _ if !has_compiler
            && ["gcc", "g++", "host compiler"].iter().any(|it| said.contains(it)) =>
        {
            "nvcc needs a C++ compiler. On Debian and Ubuntu this installs one:\n  sudo apt install g++"
        }
        _ => "see the compiler's messages above",
    };
    format!("cannot build the program: {cause}")
}
