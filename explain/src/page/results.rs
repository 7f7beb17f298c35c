//! The data of the Result view.

use serde_json::{Value, json};

use super::document::Detail;
use super::listing::Listing;
use crate::buffer::Picture;
use crate::difference::Difference;
use crate::run::Run;

/// The most wrong elements listed, which the buffers share. Each cell's first is listed anyway.
const MAX_LISTED: usize = 16_384;

pub(super) fn differences(
    run: &Run,
    differences: &[Difference],
    listing: &Listing,
    detail: Detail,
) -> Value {
    let room = detail.of(MAX_LISTED) / differences.len().max(1);
    let data = |difference @ Difference { buffer, found, right, .. }: &Difference| {
        let picture = Picture::of(run.buffers()[*buffer].layout);
        let mut cells = vec![0_u32; picture.cells as usize];
        let listed = difference.positions().enumerate().filter_map(|(place, at)| {
            let cell = picture.cell(at as u64);
            cells[cell] += 1;
            (place < room || cells[cell] == 1 && room > 0).then(|| {
                let writer = run.writers.of(*buffer, at).map(|it| {
                    json!([it.launch, it.block, it.thread, listing.id(run.place(it)), it.serial])
                });
                json!([at, cell, run.value(*buffer, found, at), right.display(at), writer])
            })
        });
        let values = (0..picture.cells as usize).map(|at| {
            if run.is_unwritten(*buffer, at) { "?".to_owned() } else { found.display(at) }
        });
        json!({
            "buffer": buffer,
            "count": difference.elements.len(),
            "elements": listed.collect::<Value>(),
            "knows_writers": run.writers.tracks(*buffer),
            "cells": cells,
            "values": picture.prints_values().then(|| values.collect::<Value>()),
        })
    };
    differences.iter().map(data).collect()
}
