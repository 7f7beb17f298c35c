//! The data of the Memory, Grid and Warp views.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sim::{AccessKind, Space};

use super::Detail;
use crate::Array;
use crate::buffer::{Buffer, Picture, SCRATCH};
use crate::pattern::{WARP, lanes};
use crate::recorder::{FollowedWarp, Frame, Kept, Replay, WarpId, target, volume};
use crate::run::{Launched, Run};

const MAX_BUFFERS: usize = 8;
const WARPS_PER_LAUNCH: usize = 4;
const REQUESTS_PER_WARP: usize = 128;
/// A loop shows its pattern in a few turns.
const REQUESTS_PER_LINE: usize = 8;

/// The positions of the buffers that the page draws. Those that were written come first.
pub(super) fn drawn_buffers(run: &Run) -> Vec<usize> {
    let holds_something = |&index: &usize| run.buffers()[index].layout.len > 0;
    let mut drawn: Vec<_> = (0..run.buffers().len()).filter(holds_something).collect();
    drawn.sort_by_cached_key(|&index| !is_written(run, index));
    drawn.truncate(MAX_BUFFERS);
    drawn
}

fn replays(run: &Run) -> impl Iterator<Item = &Replay> {
    run.launches.iter().flat_map(|launched| &launched.recorder.replay)
}

fn is_written(run: &Run, buffer: usize) -> bool {
    replays(run).flat_map(Replay::frames).any(|frame| frame.written[buffer].contains(&true))
}

fn printed(values: &Array) -> Vec<String> {
    (0..values.bytes().len() / values.element.size()).map(|at| values.display(at)).collect()
}

pub(super) fn buffer(run: &Run, index: usize, drawn: &[usize]) -> Value {
    let buffer = &run.buffers()[index];
    let (layout, picture) = (buffer.layout, Picture::of(buffer.layout));
    let is_drawn = drawn.contains(&index);
    let before = replays(run).next().and_then(|replay| replay.before.get(&index));
    json!({
        "name": buffer.name,
        "bytes": layout.bytes(),
        "element_bytes": layout.element_bytes(),
        "matrix": layout.columns.map(|columns| [layout.len / columns, columns]),
        "copied_in": buffer.is_input,
        "drawn": is_drawn,
        "copied_out": is_written(run, index) && buffer.name != SCRATCH,
        "cells": picture.cells,
        "columns": picture.columns,
        "per_cell": picture.elements_per_cell(),
        "before": before.filter(|_| is_drawn).map(|values| printed(values)),
    })
}

pub(super) fn launch(run: &Run, launched: &Launched, drawn: &[usize], detail: Detail) -> Value {
    let replay = launched.recorder.replay.as_ref().expect("a run for a page records a replay");
    let frames = replay.frames();
    let are_alike = |a: &&Frame, b: &&Frame| {
        a.warp.is_none() && (&a.read, &a.written, &a.values) == (&b.read, &b.written, &b.values)
    };
    let frames = frames.chunk_by(are_alike).map(|alike| frame(alike, drawn));
    let warps = telling_warps(replay).map(|(&(block, warp), followed)| {
        let room = detail.of(REQUESTS_PER_WARP);
        let kept = thinned(followed, launched, run.buffers()).enumerate();
        let kept = kept.filter(|(place, kept)| *place < room || kept.is_fault);
        let accesses = kept.map(|(_, kept)| request(run, launched, kept));
        json!({
            "block": block,
            "warp": warp,
            "fault": replay.is_at_fault((block, warp)),
            "requests": followed.requests,
            "accesses": accesses.collect::<Value>(),
        })
    });
    json!({
        "frames": frames.collect::<Value>(),
        "blocks": blocks(launched, replay),
        "completed": launched.report.completed,
        "warps": warps.collect::<Value>(),
    })
}

/// One frame for a series that all touch the same cells.
fn frame(alike: &[&Frame], drawn: &[usize]) -> Value {
    let Frame { block, warp, read, written, values, .. } = alike[0];
    let touch = |&index: &usize| {
        let [read, written] = [read, written].map(|cells| hexadecimal(&cells[index]));
        let values = values.get(&index).filter(|_| !written.is_empty()).map(|it| printed(it));
        (index.to_string(), json!({ "read": read, "written": written, "values": values }))
    };
    json!({
        "block": block,
        "warp": warp,
        "blocks": alike.iter().map(|frame| frame.actors).sum::<u64>(),
        "touches": Value::Object(drawn.iter().map(touch).collect()),
    })
}

/// A digit for every four cells, lowest bit first, without the zeros at the end.
fn hexadecimal(cells: &[bool]) -> String {
    let digit =
        |four: &[bool]| four.iter().rev().fold(0, |digit, &bit| digit << 1 | u32::from(bit));
    let digits: String =
        cells.chunks(4).filter_map(|four| char::from_digit(digit(four), 16)).collect();
    digits.trim_end_matches('0').to_owned()
}

fn blocks(launched: &Launched, replay: &Replay) -> Value {
    let warps = (volume(launched.launch.block) as usize).div_ceil(WARP);
    let schedule = launched.report.schedule.iter();
    let sampled = schedule.filter(|placement| replay.samples(placement.block));
    let blocks = sampled.map(|placement| {
        json!({
            "index": placement.block,
            "multiprocessor": placement.multiprocessor,
            "busy": replay.busy.get(&placement.block).unwrap_or(&[0; WARP])[..warps],
        })
    });
    blocks.collect()
}

/// The warps at fault, and then the first of each kind: those that run other instructions, or run
/// them on other lanes.
fn telling_warps(replay: &Replay) -> impl Iterator<Item = (&WarpId, &FollowedWarp)> {
    let (faulty, others): (Vec<_>, Vec<_>) =
        replay.warps.iter().partition(|(warp, _)| replay.is_at_fault(**warp));
    let mut seen = HashSet::new();
    let is_new = move |(_, followed): &(_, &FollowedWarp)| {
        let deeds = followed.kept.iter().map(|kept| (kept.access.instruction, kept.access.active));
        seen.insert(deeds.collect::<Vec<_>>())
    };
    faulty.into_iter().chain(others.into_iter().filter(is_new).take(WARPS_PER_LAUNCH))
}

fn thinned<'a>(
    followed: &'a FollowedWarp,
    launched: &'a Launched,
    buffers: &'a [Buffer],
) -> impl Iterator<Item = &'a Kept> {
    let mut counts = HashMap::new();
    followed.kept.iter().filter(move |Kept { access, is_fault, .. }| {
        let place = &launched.places[access.instruction];
        let count =
            counts.entry((place, access.space, access.kind, target(access, buffers))).or_insert(0);
        *count += 1;
        *count <= REQUESTS_PER_LINE || *is_fault
    })
}

fn request(run: &Run, launched: &Launched, Kept { order, access, is_fault }: &Kept) -> Value {
    let buffer = target(access, run.buffers());
    let origin = buffer.map_or(0, |buffer| run.buffers()[buffer].address);
    let offsets = lanes(access).map(|address| Some(address?.wrapping_sub(origin).cast_signed()));
    let place = &launched.places[access.instruction];
    json!({
        "order": order,
        "place": place.to_string(),
        "code": run.text(place).unwrap_or(&launched.report.instructions[access.instruction].text),
        "shared": access.space == Space::Shared,
        "kind": match access.kind {
            AccessKind::Load => "load",
            AccessKind::Store => "store",
            _ => "atomic",
        },
        "fault": is_fault,
        "bytes": access.width,
        "buffer": buffer,
        "offsets": offsets.collect::<Vec<_>>(),
        "sectors": access.sectors,
        "fewest_sectors": access.fewest_sectors,
        "bank_conflicts": access.bank_conflicts,
    })
}
