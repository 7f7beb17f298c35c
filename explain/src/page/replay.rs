//! The data of the Memory and Grid views.

use serde_json::{Value, json};

use super::document::Detail;
use super::touches::touches;
use crate::Array;
use crate::buffer::{Picture, SCRATCH};
use crate::pattern::WARP;
use crate::recorder::{BlockFootprints, Frame, volume};
use crate::run::{Launched, Run};

const MAX_BUFFERS: usize = 8;
/// The most threads of a run whose elements are named one by one.
const MAX_THREADS: usize = 8192;

/// The positions of the buffers that the page draws. The results come first.
pub(super) fn drawn_buffers(run: &Run) -> Vec<usize> {
    let holds_something = |&index: &usize| run.buffers()[index].layout.len > 0;
    let mut drawn: Vec<_> = (0..run.buffers().len()).filter(holds_something).collect();
    drawn.sort_by_cached_key(|&index| !is_result(run, index));
    drawn.truncate(MAX_BUFFERS);
    drawn
}

/// Whether a buffer was written, or should have been.
fn is_result(run: &Run, buffer: usize) -> bool {
    let mut frames = run.launches.iter().flat_map(|launched| launched.replay().frames());
    run.differences.iter().any(|difference| difference.buffer == buffer)
        || frames.any(|frame| frame.written[buffer].contains(&true))
}

fn printed(values: &Array) -> Vec<String> {
    (0..values.bytes().len() / values.element.size()).map(|at| values.display(at)).collect()
}

pub(super) fn buffer(run: &Run, index: usize, drawn: &[usize]) -> Value {
    let buffer = &run.buffers()[index];
    let (layout, picture) = (buffer.layout, Picture::of(buffer.layout));
    let is_drawn = drawn.contains(&index);
    let before = run.launches.first().and_then(|launched| launched.replay().before.get(&index));
    let frames = run.launches.iter().flat_map(|launched| launched.replay().frames());
    let written: u64 = frames.flat_map(|frame| &frame.fresh[index]).map(|&it| u64::from(it)).sum();
    json!({
        "name": buffer.name,
        "bytes": layout.bytes(),
        "element_bytes": layout.element_bytes(),
        "address": buffer.address,
    "shape": buffer.shape,
        "copied_in": buffer.is_input,
        "drawn": is_drawn,
        "copied_out": is_result(run, index) && buffer.name != SCRATCH,
        "unwritten": if buffer.is_input { 0 } else { layout.len - written },
        "cells": picture.cells,
        "columns": picture.columns,
        "per_cell": picture.elements_per_cell(),
        "before": before.filter(|_| is_drawn).map(|values| printed(values)),
    })
}

/// For each launch, its frames.
pub(super) fn frames(run: &Run, drawn: &[usize]) -> Vec<Value> {
    let unwritten = run.buffers().iter().map(|buffer| {
        let picture = Picture::of(buffer.layout);
        (0..picture.cells).map(|cell| picture.elements_in(cell)).collect()
    });
    let mut unwritten: Vec<Vec<_>> = unwritten.collect();
    let are_alike = |a: &&Frame, b: &&Frame| {
        let look = |it: &Frame| (it.warp, it.is_at_fault);
        a.warp.is_none()
            && (look(a), &a.read, &a.written, &a.values)
                == (look(b), &b.read, &b.written, &b.values)
    };
    let frames = |launched: &Launched| {
        let frames = launched.replay().frames();
        frames.chunk_by(are_alike).map(|alike| frame(alike, drawn, &mut unwritten)).collect()
    };
    run.launches.iter().map(frames).collect()
}

/// One frame for a series that all touch the same cells. `unwritten` counts down, for each cell of
/// each buffer, the elements that nothing has written.
fn frame(alike: &[&Frame], drawn: &[usize], unwritten: &mut [Vec<u64>]) -> Value {
    let Frame { block, warp, read, written, values, is_at_fault, .. } = alike[0];
    let touch = |&index: &usize| {
        let partly = unwritten[index].iter_mut().enumerate().map(|(cell, left)| {
            *left -= alike.iter().map(|frame| u64::from(frame.fresh[index][cell])).sum::<u64>();
            written[index][cell] && *left > 0
        });
        let partly = hexadecimal(&partly.collect::<Vec<_>>());
        let [read, written] = [read, written].map(|cells| hexadecimal(&cells[index]));
        let values = values.get(&index).filter(|_| !written.is_empty()).map(|it| printed(it));
        let touch = json!({ "read": read, "written": written, "partly": partly, "values": values });
        (index.to_string(), touch)
    };
    json!({
        "block": block,
        "warp": warp,
        "blocks": alike.iter().map(|frame| frame.actors).sum::<u64>(),
        "fault": is_at_fault,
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

pub(super) fn blocks(run: &Run, launched: &Launched, detail: Detail) -> Value {
    let (replay, threads) = (launched.replay(), volume(launched.launch.block) as usize);
    let schedule = launched.report.schedule.iter();
    let sampled: Vec<_> = schedule.filter(|placement| replay.samples(placement.block)).collect();
    let mut detailed: Vec<_> = sampled.iter().map(|placement| placement.block).collect();
    let last = launched.launch.grid.map(|size| size - 1);
    detailed.sort_by_key(|&block @ [x, y, z]| {
        (!replay.leads.has_block(block), block != last, [z, y, x])
    });
    detailed.truncate(detail.of(MAX_THREADS).div_ceil(threads * run.launches.len()));

    let none = BlockFootprints::new();
    let blocks = sampled.into_iter().map(|placement| {
        let footprints = replay.footprints.blocks.get(&placement.block).unwrap_or(&none);
        let each = (0..threads).map(|at| touches(footprints, at..at + 1, run.buffers()));
        json!({
            "index": placement.block,
            "multiprocessor": placement.multiprocessor,
            "busy": replay.busy.get(&placement.block).unwrap_or(&[0; WARP])[..threads.div_ceil(WARP)],
            "touches": touches(footprints, 0..threads, run.buffers()),
            "threads": detailed.contains(&placement.block).then(|| each.collect::<Value>()),
        })
    });
    blocks.collect()
}
