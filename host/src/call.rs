//! A kernel together with its arguments, as a project's generated methods return it.

use crate::{Arg, Function, Geometry, Result, SimLaunch};
use std::ffi::c_void;
use std::io::{self, Write};

/// A kernel and its arguments, ready to launch any number of times.
#[derive(Debug)]
#[must_use = "nothing runs until `launch`"]
pub struct Call<'a> {
    function: &'a Function,
    #[cfg_attr(not(feature = "explain"), allow(dead_code))]
    names: Vec<&'a str>,
    args: Vec<Arg<'a>>,
}

impl Function {
    /// Gives the kernel its arguments, each with the name that a page calls it by.
    pub fn with<'a>(&'a self, args: Vec<(&'a str, Arg<'a>)>) -> Call<'a> {
        let (names, args) = args.into_iter().unzip();
        Call { function: self, names, args }
    }
}

impl Call<'_> {
    /// As [`Function::launch`]. On the simulator, a race or a bad access is an error. What the kernel
    /// printed goes to standard output, as on a GPU, and any warnings to standard error.
    ///
    /// # Safety
    /// On a GPU, the arguments and the geometry must be what the kernel's own contract asks for.
    /// On the simulator every launch is safe.
    pub unsafe fn launch(&self, geometry: Geometry) -> Result<Option<SimLaunch>> {
        // SAFETY: the caller's promise.
        let Some(launch) = unsafe { self.function.run(geometry, &self.args) }? else {
            return Ok(None);
        };
        // `print!` would let `cargo test` hide these. A closed stream is no fault of the kernel's.
        let _ = io::stdout().write_all(launch.report.output.as_bytes());
        for warning in &launch.report.warnings {
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
        launch.unless_faulty().map(Some)
    }

    /// As [`Function::launch_on`]: queues it on another library's stream.
    ///
    /// # Safety
    /// As for [`Self::launch`] and [`Function::launch_on`].
    pub unsafe fn launch_on(&self, stream: *mut c_void, geometry: Geometry) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.function.launch_on(stream, geometry, &self.args) }
    }
}

#[cfg(feature = "explain")]
mod page {
    use super::Call;
    use crate::array::Untyped;
    use crate::device::execute::Executor;
    use crate::device::{Backend, simulator::MOST_RESIDENT_BLOCKS};
    use crate::error::invalid;
    use crate::launch::Hardware;
    use crate::launch::fit;
    use crate::{Error, Geometry, Result};
    use explain::{Array, Element, Ptx, Sources, Workload};
    use std::collections::btree_map::{BTreeMap, Entry};
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    impl Call<'_> {
        /// Simulates the launch on a copy of the arrays, whatever their device, writes the page of
        /// `warpline explain` to `page`, and returns that command's text. A fault in the kernel
        /// is shown there, and is no error. Needs the `explain` feature.
        pub fn explain(&self, geometry: Geometry, page: impl AsRef<Path>) -> Result<String> {
            let (module, page) = (self.function.module(), page.as_ref());
            self.function.check(&self.args)?;
            let workload = self.workload(geometry)?;

            let (info, mut options) = (module.device().info(), explain::Options::default());
            options.multiprocessors = info.multiprocessors.min(MOST_RESIDENT_BLOCKS);
            options.gpu =
                Hardware::new(info.capability, info.multiprocessors).called(&info.name).gpu();
            if let Backend::Sim(simulator) = module.device().backend() {
                (options.seed, options.gpu) = (simulator.seed(), simulator.hardware().gpu());
            }
            options.tensor_cores = sim::TensorCores::of(info.capability);
            let runs = [workload.run(&options).map_err(refused)?];
            fs::write(page, explain::page(&runs))
                .map_err(|error| invalid!("cannot write {}: {error}", page.display()))?;
            Ok(explain::text(&runs))
        }

        /// A view stays a part of its whole array, so it keeps its alignment and its neighbours.
        fn workload(&self, geometry: Geometry) -> Result<Workload> {
            let (entry, module) = (self.function.name(), self.function.module());
            let Geometry { grid, block, shared_bytes } = geometry;
            let mut launch = sim::Launch::new(entry, grid, block).shared_bytes(shared_bytes);
            let ptx = Ptx::parse(module.text(), "kernels.ptx").map_err(refused)?;
            fit::check(ptx.parsed().0, entry, geometry, module.device().info().capability)?;
            let mut workload = Workload::new(entry, &format!("{entry}({})", self.names.join(", ")));
            let mut buffers = BTreeMap::new();
            for (&name, arg) in self.names.iter().zip(&self.args) {
                let mut bytes = arg.bytes.clone();
                if let Some(array) = arg.array.as_ref() {
                    let address = *match buffers.entry(array.address) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(buffer(name, array, &mut workload)?),
                    };
                    let offset = bytemuck::pod_read_unaligned::<u64>(&bytes[..8]) - array.address;
                    bytes[..8].copy_from_slice(&(address + offset).to_le_bytes());
                }
                launch = launch.argument(bytes);
            }
            for (variable, bytes) in module.settings() {
                let value = explain::Arg::Pointer(Array::from(&bytes[..]));
                workload.set(&ptx, &variable, &value).map_err(refused)?;
            }
            workload.launch(&ptx, launch);
            workload.sources(Sources::Folder(workspace_of(module.text())));
            Ok(workload)
        }
    }

    /// Copies the array into the workload, and returns its address there.
    fn buffer(name: &str, array: &Untyped<'_>, workload: &mut Workload) -> Result<u64> {
        let holes = match array.device.backend() {
            Backend::Sim(simulator) if array.bytes > 0 => {
                simulator.unwritten(array.address, array.bytes as u64)?
            }
            _ => Vec::new(),
        };
        let own_name = array.element.strip_prefix("half::").and_then(|it| it.rsplit(':').next());
        let element = Element::named(own_name.unwrap_or(array.element)).unwrap_or(Element::U8);
        let len = (array.bytes / element.size()) as u64;
        let values = Array::new(element, &[len], array.read()?).map_err(refused)?;
        workload.mirror(name, &values, holes).map_err(refused)
    }

    fn refused(error: explain::Error) -> Error {
        invalid!("{error}")
    }

    /// The PTX's paths start at the workspace, and cargo runs a test in a folder below that.
    fn workspace_of(ptx: &str) -> PathBuf {
        let files = ptx.lines().filter(|line| line.starts_with(".file"));
        let files: Vec<_> = files.filter_map(|line| line.split('"').nth(1)).collect();
        let here = env::current_dir().unwrap_or_default();
        let holds_one = |folder: &&Path| files.iter().any(|file| folder.join(file).is_file());
        here.ancestors().find(holds_one).unwrap_or(&here).to_owned()
    }
}
