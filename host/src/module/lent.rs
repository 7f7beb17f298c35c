//! Launches on arrays that another language lends, whose types it has checked. This serves the
//! Python package, and is no part of the public API.

#![allow(missing_docs)]

pub use super::outline::of as outline;
pub use super::writes::of as written_places;

use crate::device::Backend;
use crate::error::invalid;
use crate::{Device, DeviceArray, Function, Geometry, Result};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::slice;

/// A copy keeps its host array's offset from this boundary, which is that of the widest access.
const WIDEST_ACCESS: u64 = 16;

/// The bytes of each of a kernel's parameters, and the arrays whose addresses are among them.
#[derive(Default)]
pub struct Arguments {
    pub parameters: Vec<Vec<u8>>,
    pub arrays: Vec<Array>,
}

pub struct Array {
    pub name: String,
    /// The parameter that holds its address, and the offset there.
    pub place: (usize, usize),
    pub addresses: Range<u64>,
    pub is_writable: bool,
    /// Rust's name for its numbers and their size, if the simulator is to check how they are used.
    pub element: Option<(&'static str, u32)>,
}

pub struct Simulated {
    pub report: sim::Report,
    /// An array before whose start the kernel wrote, which the report may have missed.
    pub underrun: Option<String>,
}

/// Host arrays that overlap, and so are copied as one.
struct Staged<'a> {
    arrays: Vec<&'a Array>,
    addresses: Range<u64>,
    copy: DeviceArray<u8>,
}

impl Function {
    /// # Safety
    /// As for [`Self::launch_on`], and the arguments fit the parameters.
    #[doc(hidden)]
    pub unsafe fn launch_lent(
        &self,
        stream: *mut c_void,
        geometry: Geometry,
        Arguments { parameters, arrays }: &Arguments,
    ) -> Result<()> {
        let used = arrays.iter().filter(|array| !array.addresses.is_empty());
        let operands = Vec::from_iter(used.map(|array| (&*array.name, array.addresses.start)));
        let bytes = Vec::from_iter(parameters.iter().map(Vec::as_slice));
        // SAFETY: the caller's promise.
        unsafe { self.queue_on(stream, geometry, &bytes, &operands) }
    }

    /// Runs the kernel on copies of host arrays, and then updates those that it changed. After an
    /// error or a fault, which is left in the result, none has changed.
    ///
    /// # Safety
    /// As for [`Self::launch`], and the arguments fit the parameters. Each array is host memory that
    /// nothing else uses meanwhile.
    #[doc(hidden)]
    pub unsafe fn launch_staged(
        &self,
        geometry: Geometry,
        Arguments { parameters, arrays }: &Arguments,
        progress: &dyn Fn(f64),
    ) -> Result<Option<Simulated>> {
        let (device, mut parameters) = (self.module().device(), parameters.clone());
        // SAFETY: the caller's promise.
        let stage = |(addresses, arrays)| unsafe { Staged::new(device, addresses, arrays) };
        let staged = overlapping(arrays).into_iter().map(stage).collect::<Result<Vec<_>>>()?;
        for group in &staged {
            for Array { place: (parameter, offset), addresses, .. } in &group.arrays {
                let address = group.copy.address() + group.within(addresses).start as u64;
                parameters[*parameter][*offset..][..8].copy_from_slice(&address.to_le_bytes());
            }
        }
        let bytes = Vec::from_iter(parameters.iter().map(Vec::as_slice));
        // SAFETY: the caller's promise.
        let launch = unsafe { self.run_bytes(geometry, &bytes, progress) }?;
        device.wait()?;
        let underrun = staged.iter().find(|group| group.is_underrun(device));
        let underrun = underrun.map(|group| group.arrays[0].name.clone());
        if underrun.is_none() && launch.as_ref().is_none_or(|it| it.report.findings.is_empty()) {
            // SAFETY: the caller's promise.
            let changes = staged.iter().map(|group| unsafe { group.changes() });
            for (start, bytes) in changes.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                let to = with_exposed_provenance_mut::<u8>(start as usize);
                // SAFETY: these are the bytes of a writable array.
                unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
        }
        Ok(launch.map(|launch| Simulated { report: launch.report, underrun }))
    }
}

fn overlapping(arrays: &[Array]) -> Vec<(Range<u64>, Vec<&Array>)> {
    let mut sorted = Vec::from_iter(arrays);
    sorted.sort_by_key(|array| array.addresses.start);
    let mut groups = Vec::<(Range<u64>, Vec<_>)>::new();
    for array in sorted {
        match groups.last_mut() {
            Some((all, members)) if array.addresses.start < all.end => {
                all.end = all.end.max(array.addresses.end);
                members.push(array);
            }
            _ => groups.push((array.addresses.clone(), vec![array])),
        }
    }
    groups
}

/// # Safety
/// These are host addresses, of memory that nothing writes meanwhile.
unsafe fn host_bytes<'a>(addresses: &Range<u64>) -> &'a [u8] {
    match (addresses.end - addresses.start) as usize {
        0 => &[],
        // SAFETY: the caller's promise.
        len => unsafe {
            slice::from_raw_parts(with_exposed_provenance_mut(addresses.start as usize), len)
        },
    }
}

impl<'a> Staged<'a> {
    /// # Safety
    /// As for [`host_bytes`].
    unsafe fn new(device: &Device, addresses: Range<u64>, arrays: Vec<&'a Array>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (bytes, first) = (unsafe { host_bytes(&addresses) }, arrays[0]);
        let lead = (addresses.start % WIDEST_ACCESS) as usize;
        let mut copy = device.alloc_labelled(&first.name, lead + bytes.len())?;
        copy.slice_mut(lead..)?.copy_from_host(bytes)?;
        if let (Backend::Sim(simulator), Some((name, size))) = (device.backend(), first.element)
            && !bytes.is_empty()
            && arrays.iter().all(|array| array.element == first.element)
        {
            simulator.declare(copy.address(), name, size)?;
        }
        Ok(Self { arrays, addresses, copy })
    }

    /// Where some of its host addresses lie in the copy.
    fn within(&self, addresses: &Range<u64>) -> Range<usize> {
        let origin = self.addresses.start - self.addresses.start % WIDEST_ACCESS;
        (addresses.start - origin) as usize..(addresses.end - origin) as usize
    }

    /// Whether the kernel wrote to the bytes that give the copy its offset. To the simulator they
    /// are in bounds.
    fn is_underrun(&self, device: &Device) -> bool {
        let lead = self.within(&self.addresses).start as u64;
        let Backend::Sim(simulator) = device.backend() else { return false };
        let holes = simulator.unwritten(self.copy.address(), lead);
        lead > 0 && holes.is_ok_and(|holes| holes.first() != Some(&(0..lead)))
    }

    /// The address and the new bytes of each array that differs from its copy.
    ///
    /// # Safety
    /// As for [`host_bytes`].
    unsafe fn changes(&self) -> Result<Vec<(u64, Vec<u8>)>> {
        let mut changes = Vec::new();
        for Array { name, addresses, is_writable, .. } in &self.arrays {
            let bytes = self.copy.slice(self.within(addresses))?.to_vec()?;
            // SAFETY: the caller's promise.
            if bytes != unsafe { host_bytes(addresses) } {
                if !is_writable {
                    return Err(invalid!("the kernel wrote to {name}, which is read-only"));
                }
                changes.push((addresses.start, bytes));
            }
        }
        Ok(changes)
    }
}
