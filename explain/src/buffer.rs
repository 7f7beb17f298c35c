//! The buffers of a run, and how each is cut into the cells of a picture.

use sim::{Extents, Machine};

use crate::array::{element_name, product};
use crate::{Array, Element, Error, Result, names};

/// The buffer that a plan may use for itself. It never leaves the device.
pub(crate) const SCRATCH: &str = "scratch";
/// The most memory in the arrays that one run is given.
const MAX_BYTES: u64 = 1 << 30;
/// A buffer is held three times: as it is, as it was before the launch, and as it should be or was
/// at first.
const COPIES: u64 = 3;
/// The most that the simulator takes to remember who has read and written an element.
const SHADOW_BYTES: u64 = 36;
/// The simulator leaves more than this between buffers, so an address this near was aimed at one.
const REACH: u64 = 1 << 32;
/// The longest buffer, and the longest row, whose values the page prints.
const MAX_PRINTED: [u64; 2] = [64, 16];
/// The most cells along a side of a picture.
const SIDE: u64 = 32;

/// The simulated memory, and what has been put in it.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) machine: Machine,
    pub(crate) buffers: Vec<Buffer>,
}

#[derive(Clone)]
pub(crate) struct Buffer {
    pub(crate) name: String,
    pub(crate) address: u64,
    pub(crate) shape: Vec<u64>,
    pub(crate) layout: Layout,
    /// Whether the host filled it before the run.
    pub(crate) is_input: bool,
    /// For a copy of a device's buffer, the offsets of the bytes that were unwritten.
    pub(crate) holes: Option<Extents>,
    /// As in [`Array::filled`].
    fill: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) element: Element,
    pub(crate) len: u64,
    /// The length of a row, for a matrix.
    pub(crate) columns: Option<u64>,
}

impl Buffer {
    pub(crate) fn element_name(&self, at: usize) -> String {
        element_name(&self.name, &self.shape, at)
    }
}

impl Layout {
    fn of(element: Element, shape: &[u64]) -> Self {
        let len = product(shape);
        let columns = shape.last().copied().filter(|_| shape.len() > 1 && len > 0);
        Self { element, len, columns }
    }

    pub(crate) fn element_bytes(&self) -> u64 {
        self.element.size() as u64
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.len.saturating_mul(self.element_bytes())
    }
}

/// About how much memory a run can take whose buffers hold so many elements and bytes in all. Ask
/// before making them.
///
/// # Errors
/// If they pass the limit of 1 GiB.
pub fn memory_needed(elements: u64, bytes: u64) -> Result<u64> {
    if bytes > MAX_BYTES {
        return Err(Error(
            "the buffers pass explain's limit of 1 GiB; a smaller problem shows the same patterns"
                .into(),
        ));
    }
    Ok(bytes * COPIES + elements.min(bytes) * SHADOW_BYTES)
}

impl Memory {
    /// Allocates a buffer that holds `array`, and returns its address.
    pub(crate) fn allocate(&mut self, name: &str, array: &Array) -> Result<u64> {
        self.add(name, array, None)
    }

    pub(crate) fn add(&mut self, name: &str, array: &Array, holes: Option<Extents>) -> Result<u64> {
        let layout = Layout::of(array.element, &array.shape);
        let address = allocate(&mut self.machine, name, array, holes.as_ref())?;
        let (name, shape, fill) = (name.to_owned(), array.shape.clone(), array.fill.clone());
        let is_input = array.bytes.is_some() || fill.is_some();
        self.buffers.push(Buffer { holes, name, address, shape, layout, is_input, fill });
        Ok(address)
    }

    /// A copy of memory on which nothing has run, at the same addresses.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        let mut machine = Machine::new();
        for buffer in &self.buffers {
            let array = match &buffer.fill {
                None if buffer.is_input => self.copy_out(buffer),
                fill => Array {
                    fill: fill.clone(),
                    ..Array::uninitialised(buffer.layout.element, &buffer.shape)
                },
            };
            let address = allocate(&mut machine, &buffer.name, &array, buffer.holes.as_ref())?;
            assert_eq!(address, buffer.address, "addresses follow the order of allocation");
        }
        Ok(Self { machine, buffers: self.buffers.clone() })
    }

    /// The position of the buffer called `name`, or of the only one in the struct called so.
    pub(crate) fn named(&self, name: &str) -> Result<usize> {
        let names: Vec<_> = self.buffers.iter().map(|buffer| buffer.name.as_str()).collect();
        let prefix = format!("{name}.");
        let mut fields = (0..names.len()).filter(|&at| names[at].starts_with(&prefix));
        let only_field = fields.next().filter(|_| fields.next().is_none());
        names.iter().position(|&own| own == name).or(only_field).ok_or_else(|| {
            Error(format!("{name} is not a buffer; the buffers are: {}", names::list(&names)))
        })
    }

    pub(crate) fn copy_out(&self, buffer: &Buffer) -> Array {
        let mut bytes = vec![0; buffer.layout.bytes() as usize];
        self.machine.read(buffer.address, &mut bytes).expect("no buffer is ever freed");
        Array { bytes: Some(bytes), ..Array::uninitialised(buffer.layout.element, &buffer.shape) }
    }
}

fn allocate(
    machine: &mut Machine,
    name: &str,
    array: &Array,
    holes: Option<&Extents>,
) -> Result<u64> {
    if let Some(formula) = &array.formula {
        let layout = Layout::of(array.element, &array.shape);
        return Ok(machine.imagine(layout.bytes(), formula.contents(array.element, layout.len))?);
    }
    if let Some(holes) = holes {
        let (bytes, mut start) = (array.bytes(), 0);
        let len = bytes.len() as u64;
        let address = machine.allocate(name, len)?;
        for hole in holes.iter().chain([&(len..len)]) {
            machine.write(address + start, &bytes[start as usize..hole.start as usize])?;
            start = hole.end;
        }
        return Ok(address);
    }
    let address = array.allocate(machine, name)?;
    if name != SCRATCH {
        machine.declare(address, array.element.name(), array.element.size() as u32)?;
    }
    Ok(address)
}

/// The position in `buffers` of the one that `address` lies in or has just missed.
pub(crate) fn nearest(buffers: &[Buffer], address: u64) -> Option<usize> {
    let index = buffers.partition_point(|buffer| buffer.address + REACH <= address);
    (buffers.get(index)?.address.abs_diff(address) < REACH).then_some(index)
}

/// The position in `buffers` of the one that holds `address`.
pub(crate) fn holding(buffers: &[Buffer], address: u64) -> Option<usize> {
    let holds = |buffer: &Buffer| address.wrapping_sub(buffer.address) < buffer.layout.bytes();
    nearest(buffers, address).filter(|&index| holds(&buffers[index]))
}

/// A buffer as at most 32×32 cells: square patches of a matrix, or runs of a vector.
#[derive(Clone, Copy)]
pub(crate) struct Picture {
    pub(crate) cells: u64,
    pub(crate) columns: u64,
    layout: Layout,
    /// The rows and columns of a cell. A vector is one row.
    patch: [u64; 2],
}

impl Picture {
    pub(crate) fn of(layout: Layout) -> Self {
        let Some(width) = layout.columns else {
            let run = layout.len.div_ceil(SIDE * SIDE).max(1);
            let cells = layout.len.div_ceil(run);
            let columns = if cells <= 2 * SIDE { cells.clamp(1, SIDE / 2) } else { 2 * SIDE };
            return Self { cells, columns, layout, patch: [1, run] };
        };
        let height = layout.len / width;
        let side = height.max(width).div_ceil(SIDE);
        let columns = width.div_ceil(side);
        let patch = [side.min(height), side.min(width)];
        Self { cells: height.div_ceil(side) * columns, columns, layout, patch }
    }

    pub(crate) fn elements_per_cell(&self) -> u64 {
        self.patch[0] * self.patch[1]
    }

    /// Whether each cell is one element, and they are few enough to show their values.
    pub(crate) fn prints_values(&self) -> bool {
        let [cells, columns] = MAX_PRINTED;
        self.cells == self.layout.len && self.cells <= cells && self.columns <= columns
    }

    /// How many elements a cell stands for. Those at the edges may have fewer than the rest.
    pub(crate) fn elements_in(&self, cell: u64) -> u64 {
        let width = self.layout.columns.unwrap_or(self.layout.len);
        let across = width.div_ceil(self.patch[1]);
        let side = |length: u64, patch: u64, at: u64| patch.min(length - at * patch);
        side(self.layout.len / width, self.patch[0], cell / across)
            * side(width, self.patch[1], cell % across)
    }

    /// The cell that holds an element.
    pub(crate) fn cell(&self, element: u64) -> usize {
        let width = self.layout.columns.unwrap_or(u64::MAX);
        (element / width / self.patch[0] * self.columns + element % width / self.patch[1]) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_has_a_cell_and_every_cell_an_element() {
        let matrices = [(35, 79), (1, 5000), (5000, 1), (4, 4)]
            .map(|(m, n)| Layout::of(Element::F32, &[m, n]));
        let vectors = [1, 16, 1025, 70_001].map(|len| Layout::of(Element::F32, &[len]));
        for layout in matrices.into_iter().chain(vectors) {
            let picture = Picture::of(layout);
            let mut hits = vec![0; picture.cells as usize];
            (0..layout.len).for_each(|element| hits[picture.cell(element)] += 1);
            assert!(picture.cells <= SIDE * SIDE);
            assert!(hits.iter().all(|hits| (1..=picture.elements_per_cell()).contains(hits)));
            assert!((0..picture.cells).map(|cell| picture.elements_in(cell)).eq(hits));
        }
    }
}
