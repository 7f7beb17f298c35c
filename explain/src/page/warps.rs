//! The data of the Warp view.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sim::{Access, AccessKind, FindingKind, Space};

use super::document::Detail;
use crate::buffer::Buffer;
use crate::difference::Difference;
use crate::pattern::{lanes, turns};
use crate::recorder::{FollowedWarp, Kept, MAX_WRITERS, Replay, WarpId, target, touched};
use crate::run::{Launched, Run};

const WARPS_PER_LAUNCH: usize = 4;
const REQUESTS_PER_WARP: usize = 128;
/// The warps that wrote wrong elements share this many requests, besides those writes.
const WRITERS_REQUESTS: usize = 1024;
/// A loop shows its pattern in a few turns.
const REQUESTS_PER_LINE: usize = 8;
/// The simulator gives offsets in shared memory modulo this, so the upper half are negative.
const SHARED_OFFSETS: i64 = 1 << 24;

pub(super) fn warps(
    run: &Run,
    launched: &Launched,
    differences: &[Difference],
    detail: Detail,
) -> Value {
    let replay = launched.replay();
    let (mut writers, all_writers) = (0, replay.leads.writes.len());
    let warps = telling_warps(replay).filter_map(|(&id @ (block, warp), followed)| {
        let mut room = detail.of(REQUESTS_PER_WARP);
        if replay.leads.writes.contains_key(&id) && !replay.leads.is_at_fault(id) {
            writers += 1;
            if writers > detail.of(MAX_WRITERS) {
                return None;
            }
            room = room.min(detail.of(WRITERS_REQUESTS) / all_writers);
        }
        let kept = thinned(followed, launched, run.buffers()).enumerate();
        let kept = kept.filter(|(place, kept)| *place < room || kept.is_lead);
        let accesses = kept.map(|(_, kept)| request(run, launched, differences, kept));
        Some(json!({
            "block": block,
            "warp": warp,
            "fault": replay.leads.is_at_fault(id),
            "requests": followed.requests,
            "accesses": accesses.collect::<Value>(),
        }))
    });
    warps.collect()
}

/// The warps with leads, and then the first of each kind: those that run other instructions, or
/// run them on other lanes. One that makes bulk copies is never crowded out.
fn telling_warps(replay: &Replay) -> impl Iterator<Item = (&WarpId, &FollowedWarp)> {
    let (leading, others): (Vec<_>, Vec<_>) =
        replay.warps.iter().partition(|(warp, _)| replay.leads.has_warp(**warp));
    let mut seen = HashSet::new();
    let is_new = move |(_, followed): &(_, &FollowedWarp)| {
        let deeds = followed.kept.iter().map(|kept| (kept.access.instruction, kept.access.active));
        seen.insert(deeds.collect::<Vec<_>>())
    };
    let mut kinds: Vec<_> = others.into_iter().filter(is_new).collect();
    let rest = kinds.split_off(kinds.len().min(WARPS_PER_LAUNCH));
    let copier = rest.into_iter().find(|(_, warp)| warp.kept.iter().any(|kept| kept.access.bulk));
    leading.into_iter().chain(kinds).chain(copier)
}

fn thinned<'a>(
    followed: &'a FollowedWarp,
    launched: &'a Launched,
    buffers: &'a [Buffer],
) -> impl Iterator<Item = &'a Kept> {
    let mut counts = HashMap::new();
    followed.kept.iter().filter(move |Kept { access, is_lead, .. }| {
        let place = &launched.places[access.instruction];
        let count =
            counts.entry((place, access.space, access.kind, target(access, buffers))).or_insert(0);
        *count += 1;
        *count <= REQUESTS_PER_LINE || *is_lead
    })
}

fn request(run: &Run, launched: &Launched, differences: &[Difference], kept: &Kept) -> Value {
    let Kept { order, serial, access, bytes, .. } = kept;
    let (buffer, is_shared) = (target(access, run.buffers()), access.space == Space::Shared);
    let origin = buffer.map_or(0, |buffer| run.buffers()[buffer].address);
    let offsets = lanes(access).map(|address| {
        let offset = address?.wrapping_sub(origin).cast_signed();
        Some(offset - SHARED_OFFSETS * i64::from(is_shared && offset >= SHARED_OFFSETS / 2))
    });
    let wrong = touched(access, run.buffers()).flat_map(|(lane, buffer, elements)| {
        let difference = differences.iter().find(|it| it.buffer == buffer);
        let is_wrong = move |&at: &usize| {
            run.writers.of(buffer, at).is_some_and(|writer| writer.serial == *serial)
                && difference.is_some_and(|it| it.elements.binary_search(&(at as u32)).is_ok())
        };
        elements.into_iter().find(is_wrong).map(|_| lane)
    });
    let fault = fault(launched, kept);
    let place = &launched.places[access.instruction];
    json!({
        "order": order,
        "serial": serial,
        "place": place.to_string(),
        "code": run.text(place).unwrap_or(&launched.report.instructions[access.instruction].text),
        "shared": is_shared,
        "kind": match access.kind {
            AccessKind::Load => "load",
            AccessKind::Store => "store",
            _ => "atomic",
        },
        "bulk_bytes": access.bulk.then_some(bytes),
        "finding": fault.map(|(kind, _)| kind.name()),
        "faulty": fault.map_or(0, |(_, lanes)| lanes),
        "wrong": wrong.fold(0_u32, |lanes, lane| lanes | 1 << lane),
        "bytes": access.width,
        "buffer": buffer,
        "offsets": offsets.collect::<Vec<_>>(),
        "sectors": access.sectors,
        "fewest_sectors": access.fewest_sectors,
        "bank_conflicts": access.bank_conflicts,
        "turns": turns(access),
    })
}

/// A finding tells of one lane of one request. Every other that strays there has the same fault.
fn fault(launched: &Launched, Kept { access, is_lead, .. }: &Kept) -> Option<(FindingKind, u32)> {
    let Access { instruction, stray, .. } = *access;
    let line = launched.report.instructions[instruction].ptx_line;
    let findings = launched.report.findings.iter().filter(|it| stray != 0 && it.ptx_line == line);
    let mut kinds = findings.map(|finding| finding.kind);
    let strays =
        kinds.find(|kind| matches!(kind, FindingKind::OutOfBounds | FindingKind::Misaligned));
    let named = launched.replay().leads.fault_in(access).filter(|_| *is_lead);
    strays.map(|kind| (kind, stray)).or(named)
}
