//! `--call`: the arguments of a host function, checked against its parameters. See `c/call.h`.

use bytemuck::{Pod, Zeroable};
use explain::program::{Storage, unwritten_part};
use explain::words::counted;
use explain::{Arg, Array, Element};

use crate::job::{Call, Returned};
use crate::state::Runtime;
use crate::stop::{Result, Stop};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parameter {
    is_pointer: u8,
    /// The first letter of its type's name in Rust, or `?` unless it is a number.
    kind: u8,
    bytes: u16,
    unused: u32,
    value: u64,
}

impl Parameter {
    fn element(self) -> Option<Element> {
        let name = format!("{}{}", char::from(self.kind), 8 * self.bytes).replace('b', "bf");
        Element::named(&name)
    }

    fn describe(self) -> String {
        match (self.is_pointer != 0, self.element()) {
            (true, Some(element)) => format!("a pointer to {element}"),
            (true, None) => "a pointer".to_owned(),
            (false, Some(element)) => element.to_string(),
            (false, None) => "a type that --arg cannot give".to_owned(),
        }
    }

    /// Bytes stay free of type, and an integer's sign does not count.
    fn takes(self, given: Element) -> bool {
        self.element().is_none_or(|own| {
            own.size().min(given.size()) == 1 && !given.is_float()
                || (own.size(), own.is_float()) == (given.size(), given.is_float())
        })
    }

    /// A number as this parameter's type, if that holds it.
    fn convert(self, given: Element, bytes: &[u8]) -> Option<u64> {
        let text = Array::new(given, &[], bytes.to_vec()).ok()?.display(0);
        let mut bytes =
            self.element().filter(|own| own.is_float() || !given.is_float())?.parse(&text)?;
        bytes.resize(8, 0);
        Some(u64::from_le_bytes(bytes.try_into().ok()?))
    }
}

impl Runtime<'_> {
    /// Fills in the value of each parameter.
    pub fn give_arguments(&mut self, call: Call, address: u64, count: usize) -> Result {
        let mut parameters = vec![Parameter::zeroed(); count];
        self.link.read(address, bytemuck::cast_slice_mut(&mut parameters))?;
        let list: String = parameters
            .iter()
            .enumerate()
            .map(|(at, it)| format!("\n  {at}: {}", it.describe()))
            .collect();
        let mismatch = |cause: String| {
            Stop::Refused(format!(
                "{cause}; `{}` takes {}{list}",
                call.function,
                counted(count, "parameter")
            ))
        };
        if count != call.arguments.len() {
            return Err(mismatch(format!(
                "--arg gives {}",
                counted(call.arguments.len(), "value")
            )));
        }
        for (at, (parameter, argument)) in parameters.iter_mut().zip(call.arguments).enumerate() {
            let value = match (parameter.is_pointer != 0, argument) {
                (false, Arg::Scalar(element, bytes)) => parameter.convert(*element, bytes),
                (true, Arg::Pointer(array)) if parameter.takes(array.element()) => {
                    Some(self.upload(at, array)?)
                }
                _ => None,
            };
            parameter.value = value
                .ok_or_else(|| mismatch(format!("arg{at} is not {}", parameter.describe())))?;
        }
        self.link.write(address, bytemuck::cast_slice(&parameters))
    }

    fn upload(&mut self, position: usize, array: &Array) -> Result<u64> {
        let bytes = explain::product(array.shape()) * array.element().size() as u64;
        let address = self.allocate_named(format!("arg{position}"), Storage::Device, bytes)?;
        if bytes > 0 {
            array.upload(&mut self.device.memory.machine, address)?;
        }
        self.arguments.push((position, address));
        Ok(address)
    }

    /// Keeps what the buffers hold, and which of their bytes nothing has written.
    pub fn take_results(&mut self, call: Call) -> Result {
        let (mut results, mut warnings) = (Vec::new(), Vec::new());
        for &(position, address) in &self.arguments {
            let Arg::Pointer(given) = &call.arguments[position] else { continue };
            let (machine, buffer) = (&self.device.memory.machine, self.device.buffers.of(address));
            let (bytes, holes) = match buffer {
                Some(it) if it.freed.is_none() => (
                    machine.view(address, it.bytes)?.to_vec(),
                    machine.unwritten(address, it.bytes)?,
                ),
                _ if address == 0 => Default::default(),
                _ => {
                    return Err(Stop::Refused(format!(
                        "`{}` frees arg{position}, which is its caller's",
                        call.function
                    )));
                }
            };
            let array = Array::new(given.element(), given.shape(), bytes)
                .map_err(|it| Stop::Refused(it.to_string()))?;
            let unwritten: Vec<_> =
                holes.into_iter().map(|it| it.start - address..it.end - address).collect();
            let name = format!("arg{position}");
            warnings.extend(unwritten_part(&name, array.element(), array.shape(), &unwritten));
            results.push(Returned { name, array, unwritten });
        }
        if !warnings.is_empty() && self.report.findings.is_empty() {
            self.tell(false, "uninitialised", None, warnings.join(". "), 1);
        }
        (self.results, self.flow.has_delivered) = (Some(results), true);
        Ok(())
    }
}
