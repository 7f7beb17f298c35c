//! The external functions that a kernel may call: `vprintf`, `malloc`, `free` and `__assertfail`.

use super::Step;
use super::findings::Verdict;
use super::printf::{Conversion, LONGEST};
use super::request::{Actor, Request};
use super::turn::Turn;
use crate::lanes::{Lanes, each, first};
use crate::memory::address;
use crate::program::{Call, Slot};
use crate::race::Effect;
use crate::{FindingKind, limits};

impl Turn<'_, '_> {
    pub fn call_external(&mut self, name: &str, call: &Call, frame: u32, lanes: Lanes) -> Step {
        let at = |slot: &Slot| address::LOCAL + u64::from(frame + slot.start);
        match (name, &call.arguments[..]) {
            ("vprintf", [format, arguments]) => each(lanes).try_for_each(|lane| {
                let (format, arguments) =
                    (self.peek(at(format), 8, lane)?, self.peek(at(arguments), 8, lane)?);
                let count = self.print(format, arguments, lane)?;
                self.give(call.results.first().map(at), 4, count.into(), lane)
            }),
            ("malloc", [bytes]) => each(lanes).try_for_each(|lane| {
                let bytes = self.peek(at(bytes), 8, lane)?;
                let pointer = self.run.global.malloc(bytes, self.run.is_trial);
                self.give(call.results.first().map(at), 8, pointer.unwrap_or(0), lane)
            }),
            ("free", [pointer]) => each(lanes).try_for_each(|lane| {
                let pointer = self.peek(at(pointer), 8, lane)?;
                if pointer != 0 && !self.run.global.release(pointer) {
                    self.report_at(FindingKind::OutOfBounds, lane, pointer, |at| {
                        format!("it frees {at}, which is no live block from `malloc`")
                    });
                }
                Ok(())
            }),
            ("__assertfail", [message, ..]) => {
                let message = self.peek(at(message), 8, first(lanes))?;
                let message = self.string(message, first(lanes))?;
                self.panic(first(lanes), format!("the assertion {message:?} failed"))
            }
            _ => Err(self.unsupported(&format!("call {name}"))),
        }
    }

    /// Returns a value to one lane, if the caller takes it.
    fn give(&mut self, result: Option<u64>, width: u32, value: u64, lane: usize) -> Step {
        let Some(result) = result else { return Ok(()) };
        let request = Request::of_addresses(1 << lane, width, |_| result);
        let words = [value as u32, (value >> 32) as u32, 0, 0].map(|word| [word; 32]);
        self.write(&request, Actor::lanes(Effect::WRITE), &words).map(drop)
    }

    /// Reads for one lane, with the usual checks. A fault reads as zero.
    fn peek(&mut self, address: u64, width: u32, lane: usize) -> Step<u64> {
        let mut request = Request::of_addresses(1 << lane, width, |_| address);
        self.resolve_aliases(&mut request);
        let (words, _) = self.read_words(&request, Actor::lanes(Effect::READ))?;
        self.charge(16);
        Ok(u64::from(words[1][lane]) << 32 | u64::from(words[0][lane]))
    }

    fn string(&mut self, start: u64, lane: usize) -> Step<String> {
        let mut bytes = Vec::new();
        while bytes.len() < LONGEST {
            match self.peek(start.wrapping_add(bytes.len() as u64), 1, lane)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns how many arguments the format took.
    fn print(&mut self, format: u64, mut cursor: u64, lane: usize) -> Step<u32> {
        let format = self.string(format, lane)?;
        let (mut rest, mut text, mut count) = (&*format, String::new(), 0);
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            rest = after;
            let mut next = |turn: &mut Self, width: u32| {
                let at = cursor.wrapping_add(u64::from(width) - 1) & !(u64::from(width) - 1);
                (cursor, count) = (at.wrapping_add(width.into()), count + 1);
                turn.peek(at, width, lane)
            };
            let conversion = Conversion::parse(&mut rest, || Ok(next(self, 4)? as i32))?;
            if let Some(number) = conversion.number(|bytes| next(self, bytes))? {
                text += &number;
                continue;
            }
            let body = match conversion.kind {
                'p' => format!("{:#x}", next(self, 8)?),
                'c' => char::from(next(self, 4)? as u8).to_string(),
                's' => {
                    let pointer = next(self, 8)?;
                    let whole = if pointer == 0 {
                        "(null)".to_owned()
                    } else {
                        self.string(pointer, lane)?
                    };
                    whole.chars().take(conversion.precision.unwrap_or(LONGEST)).collect()
                }
                '%' => "%".to_owned(),
                other => format!("%{other}"),
            };
            text += &conversion.pad(&body);
        }
        text += rest;
        if self.run.output.len() + text.len() <= limits::OUTPUT_BYTES {
            self.run.output += &text;
        } else {
            let verdict = Verdict::Warning("a GPU too loses what its buffer cannot hold");
            self.run.record(FindingKind::LostOutput, verdict, self.place(lane), None, 1, |_| {
                format!(
                    "the launch prints over {} MiB, and the rest is cut",
                    limits::OUTPUT_BYTES >> 20
                )
            });
        }
        Ok(count)
    }
}
