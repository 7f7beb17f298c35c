//! Holds accesses to the type of number that the caller says a buffer has.

use super::findings::Verdict;
use super::request::{Actor, Request};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, first, lanes_where};
use crate::memory::Element;

const BITS: &str = "that is right only if they are the bits of floats";

impl Turn<'_, '_> {
    /// Compilers narrow a load to the part that is used, and widen copies. So it takes a float of
    /// another size, or one instruction that steps through both halves of 8-byte elements.
    #[inline(always)]
    pub fn check_type(&mut self, element: Element, request: &Request, lanes: Lanes, actor: Actor) {
        let float_bytes = self.run.program.notes[self.pc].float_bytes;
        let (verdict, lanes) = match float_bytes {
            Some(bytes) if bytes == element.bytes && element.is_float() => return,
            Some(bytes) if bytes == element.bytes => (Verdict::Warning(BITS), lanes),
            // `float4` is the usual way to move narrower elements 16 bytes at a time.
            Some(bytes) if element.bytes < bytes && request.width > bytes => return,
            Some(_) => (Verdict::Bug, lanes),
            None if (element.bytes, request.width) == (8, 4) && actor.issuer.is_none() => {
                let upper = lanes & lanes_where(|lane| request.low[lane] & 4 != 0);
                let seen = self.run.halves.entry(self.pc).or_default();
                *seen = [seen[0] || upper != lanes, seen[1] || upper != 0];
                if *seen != [true; 2] {
                    return;
                }
                (Verdict::Bug, lanes)
            }
            None => return,
        };
        self.report_type(verdict, element, request, first(lanes), actor);
    }

    #[cold]
    fn report_type(
        &mut self,
        verdict: Verdict,
        Element { name, .. }: Element,
        request: &Request,
        piece: usize,
        actor: Actor,
    ) {
        let (place, address) = (self.place(actor.lane(piece)), Some(request.address(piece)));
        self.run.record(FindingKind::WrongType, verdict, place, address, 1, |run| {
            let taken = match run.program.notes[place.pc].float_bytes {
                Some(bytes) => format!("f{}", 8 * bytes),
                None => "32-bit values".to_owned(),
            };
            let access = run.describe_access(request, actor, piece);
            format!("{access}, takes its elements for {taken}, but they are {name}")
        });
    }
}
