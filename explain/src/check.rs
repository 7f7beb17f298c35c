//! Compares a buffer with what it should hold, or with another kernel's.

use crate::array::product;
use crate::buffer::{Buffer, Memory, SCRATCH};
use crate::difference::Difference;
use crate::recorder::{Writer, Writers};
use crate::words::grouped;
use crate::{Array, Error, Place, Result, Run};

/// What a buffer must hold afterwards.
pub(crate) struct Expected {
    /// Its position among the buffers.
    pub(crate) buffer: usize,
    values: Array,
}

/// The first wrong element of a buffer.
pub(crate) struct Wrong {
    pub(crate) message: String,
    /// The line that wrote it last.
    pub(crate) place: Option<Place>,
}

impl Expected {
    pub(crate) fn new(memory: &Memory, name: &str, values: Array) -> Result<Self> {
        let buffer = memory.named(name)?;
        let (Buffer { name, layout, .. }, len) = (&memory.buffers[buffer], product(&values.shape));
        if values.bytes.is_none() {
            return Err(Error(format!("the values expected of {name} are uninitialised")));
        }
        if layout.len != len {
            let [has, expected] = [layout.len, len].map(grouped);
            return Err(Error(format!(
                "{name} has a length of {has}, and {expected} are expected"
            )));
        }
        // The kernel can do no better than the nearest value of its own type.
        let values = if layout.element.is_float() && layout.element != values.element {
            Array::from_fn(layout.element, &values.shape, |at| values.float(at as usize))
        } else {
            values
        };
        Ok(Self { buffer, values })
    }

    pub(crate) fn check(&self, run: &Run, writers: &Writers) -> Option<Wrong> {
        let buffer = &run.buffers()[self.buffer];
        let found = run.memory.copy_out(buffer);
        // Unwritten bytes can happen to spell the right value here, and would not on a GPU.
        let is_unwritten = |at| !buffer.is_input && writers.of(self.buffer, at).is_none();
        let difference = Difference::of(&found, &self.values, run.tolerance, is_unwritten)?;
        let at = difference.first;
        let (name, right) = (buffer.element_name(at), self.values.display(at));
        let is = if is_unwritten(at) { "uninitialised".to_owned() } else { found.display(at) };
        let writer = writers.of(self.buffer, at);
        let blame = writer.map_or("No thread wrote it.".into(), |writer| blame(run, writer));
        let extent = difference.extent(&found);
        Some(Wrong {
            message: format!(
                "{name} is {is} and should be {right}. Wrong elements: {extent} {blame}"
            ),
            place: writer.map(|writer| place(run, writer).clone()),
        })
    }
}

fn place(run: &Run, writer: Writer) -> &Place {
    &run.launches[usize::from(writer.launch)].places[writer.instruction as usize]
}

fn blame(run: &Run, writer: Writer) -> String {
    let (launch, place) = (&run.launches[usize::from(writer.launch)].launch, place(run, writer));
    let triple = |number: u32, [x, y, _]: [u32; 3]| {
        format!("({}, {}, {})", number % x, number / x % y, number / x / y)
    };
    format!(
        "It was last written by block {}, thread {}, at {place}{}",
        triple(writer.block, launch.grid),
        triple(writer.thread.into(), launch.block),
        run.text(place).map_or(".".to_owned(), |text| format!(": `{text}`")),
    )
}

/// Where two finished runs leave buffers of the same name and length different, in words.
pub(crate) fn compare(first: &Run, second: &Run) -> Option<String> {
    let buffers = first.buffers().iter().filter(|buffer| buffer.name != SCRATCH);
    let mut differences = buffers.filter_map(|buffer| {
        let is_twin = |it: &&Buffer| it.name == buffer.name && it.layout.len == buffer.layout.len;
        let other = second.memory.copy_out(second.buffers().iter().find(is_twin)?);
        let own = first.memory.copy_out(buffer);
        let difference = Difference::of(&other, &own, second.tolerance, |_| false)?;
        let at = difference.first;
        Some(format!(
            "{} is {} after {} and {} after {}. Different elements: {}",
            buffer.element_name(at),
            own.display(at),
            first.kernel,
            other.display(at),
            second.kernel,
            difference.extent(&own),
        ))
    });
    differences.next()
}
