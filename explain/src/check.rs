//! Compares a buffer with what it should hold, or with another kernel's.

use std::sync::Arc;

use crate::array::product;
use crate::buffer::{Buffer, Memory, SCRATCH};
use crate::difference::Difference;
use crate::recorder::{Writer, coordinates};
use crate::words::grouped;
use crate::{Array, Error, Result, Run};

/// What a buffer must hold afterwards.
pub(crate) struct Expected {
    /// Its position among the buffers.
    pub(crate) buffer: usize,
    values: Arc<Array>,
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
        let values = values.rounded_like(layout.element);
        Ok(Self { buffer, values: values.into() })
    }

    pub(crate) fn check(&self, run: &Run) -> Option<Difference> {
        let found = run.memory.copy_out(&run.buffers()[self.buffer]);
        let is_unwritten = |at| run.is_unwritten(self.buffer, at);
        Difference::of(self.buffer, found, self.values.clone(), run.tolerance, is_unwritten)
    }
}

/// A buffer's first wrong element and its writer, in words.
pub(crate) fn wrong_result(run: &Run, difference: &Difference) -> String {
    let (buffer, at) = (difference.buffer, difference.elements[0] as usize);
    format!(
        "{} is {} and should be {}. Wrong elements: {} {}",
        run.buffers()[buffer].element_name(at),
        run.value(buffer, &difference.found, at),
        difference.right.display(at),
        difference.extent(),
        run.writers.of(buffer, at).map_or("No thread wrote it.".into(), |it| blame(run, it)),
    )
}

fn blame(run: &Run, writer: Writer) -> String {
    let (launch, place) = (&run.launches[usize::from(writer.launch)].launch, run.place(writer));
    let triple = |number, extent| {
        let [x, y, z] = coordinates(number, extent);
        format!("({x}, {y}, {z})")
    };
    format!(
        "It was last written by block {}, thread {}, at {place}{}",
        triple(writer.block, launch.grid),
        triple(writer.thread.into(), launch.block),
        run.text(place).map_or(".".to_owned(), |text| format!(": `{text}`")),
    )
}

/// Where the second run leaves a buffer unlike the first's of that name and length, if both finish.
pub(crate) fn differences(first: &Run, second: &Run) -> impl Iterator<Item = Difference> {
    let finished = first.completed() && second.completed();
    let buffers = first.buffers().iter().filter(move |buffer| finished && buffer.name != SCRATCH);
    buffers.filter_map(|buffer| {
        let is_twin = |it: &Buffer| it.name == buffer.name && it.layout.len == buffer.layout.len;
        let twin = second.buffers().iter().position(is_twin)?;
        let found = second.memory.copy_out(&second.buffers()[twin]);
        let right = first.memory.copy_out(buffer).into();
        Difference::of(twin, found, right, second.tolerance, |_| false)
    })
}

/// The first of their [`differences`], in words.
pub(crate) fn compare(first: &Run, second: &Run) -> Option<String> {
    let difference = differences(first, second).next()?;
    let at = difference.elements[0] as usize;
    Some(format!(
        "{} is {} after {} and {} after {}. Different elements: {}",
        second.buffers()[difference.buffer].element_name(at),
        difference.right.display(at),
        first.kernel,
        difference.found.display(at),
        second.kernel,
        difference.extent(),
    ))
}
