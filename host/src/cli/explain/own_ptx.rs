//! Entries of someone's PTX, with the arguments given on the command line.

use std::path::Path;

use explain::words::inert;
use explain::{Element, Ptx, Workload};

use super::Args;
use super::budget::{Budget, open_ptx};
use super::values::Maker;
use crate::cli::files::read_array;
use crate::cli::{Failure, Result};
use crate::launch::Geometry;

/// The entry named, and the one after `--vs`. Each has buffers of its own, with the same values.
pub(super) fn workloads(path: &Path, args: &Args) -> Result<Vec<Workload>> {
    let (flags, results, mut budget) = (&args.launch, &args.results, Budget::default());
    let mut workload = |ptx: &Ptx, entry, grid: Option<_>, block: Option<_>, shared: Option<_>| {
        let entry = ptx.entry(entry)?;
        let grid = grid.or(flags.grid).expect("clap requires --grid with --ptx");
        let geometry = Geometry::new(grid, block_of(entry, block.or(args.block))?)
            .shared_bytes(shared.or(flags.shared).unwrap_or(0));
        let [hints, expected_hints] = args.text.hints();
        let mut maker = Maker::new(hints, args.seed);
        maker.budget = std::mem::take(&mut budget);
        let mut workload = maker.values(flags)?.workload(ptx, &entry.name, geometry, args.card)?;
        budget = maker.budget;
        for expect in &results.expects {
            let values = read_array(&expect.path, Element::F64, &expected_hints)?;
            workload.expect(&expect.buffer, values).map_err(|error| {
                Failure::Input(inert(&format!("--expect {}: {error}", expect.path.display())))
            })?;
        }
        workload.tolerance(results.rtol, results.atol);
        Ok::<_, Failure>(workload)
    };
    let (ptx, entry) = (open_ptx(path)?, flags.entry.as_deref());
    let mut workloads = vec![workload(&ptx, entry, None, None, None)?];
    if args.vs.is_some() || args.vs_ptx.is_some() {
        let ptx = args.vs_ptx.as_deref().map_or(Ok(ptx), open_ptx)?;
        let entry = args.vs.as_deref().or(entry);
        workloads.push(workload(&ptx, entry, args.vs_grid, args.vs_block, args.vs_shared)?);
    }
    if let Some(other) = &args.vs_ptx {
        for (workload, file) in workloads.iter_mut().zip([path, other]) {
            workload.rename(|kernel| format!("{kernel} in {}", file.display()));
        }
    }
    Ok(workloads)
}

/// The block that was given, or else the entry's own.
pub(crate) fn block_of(entry: &sim::Entry, given: Option<[u32; 3]>) -> Result<[u32; 3]> {
    let missing = || Failure::Input("the PTX fixes no block size, so give --block".into());
    given.or(entry.required_block).ok_or_else(missing)
}
