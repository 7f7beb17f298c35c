//! `warpline predict`: how long a launch would take, and what would hold it back.

mod args;
mod candidates;

use explain::Prediction;
use explain::words::{extent, inert, table};
use rayon::prelude::*;
use serde_json::{Value, json};

pub(crate) use self::args::Args;
use self::candidates::Candidate;
use super::terminal::{note, say};
use super::{Failure, Result};
use crate::launch::Hardware;

/// The effort that all the candidates share, in that of one launch. It keeps a run to seconds.
const EFFORT: f64 = 2.0;

struct Predicted {
    kernel: String,
    problem: String,
    prediction: Prediction,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (candidates, is_ranking) = candidates::of(args)?;
    let (gpu, effort) = (Hardware::of(args.card).gpu(), EFFORT / candidates.len() as f64);
    let (mut all, mut refusals) = (Vec::new(), Vec::new());
    let predict = |Candidate { block, workload }| {
        let predicted = workload.and_then(|workload| {
            let (kernel, problem) = workload.title();
            let (kernel, problem) = (kernel.to_owned(), problem.to_owned());
            Ok(Predicted { kernel, problem, prediction: workload.predict(&gpu, effort)? })
        });
        (predicted, block)
    };
    for (predicted, block) in candidates.into_par_iter().map(predict).collect::<Vec<_>>() {
        match (predicted, block) {
            (Ok(predicted), _) => all.push(predicted),
            (Err(failure), Some(block)) if is_ranking => refusals.push((block, failure)),
            (Err(failure), _) => return Err(failure),
        }
    }
    if all.is_empty() {
        return Err(refusals
            .into_iter()
            .next()
            .map_or(Failure::Input("no block fits".into()), |it| it.1));
    }
    for (block, failure) in refusals {
        note(format_args!("blocks of {} are left out: {failure}", extent(block)));
    }
    if is_ranking {
        all.sort_by(|a, b| a.prediction.microseconds.total_cmp(&b.prediction.microseconds));
    }
    match &all[..] {
        [only] if args.json && !is_ranking => say!("{:#}", only.json()),
        _ if args.json => say!("{:#}", all.iter().map(Predicted::json).collect::<Value>()),
        [only] if !is_ranking => say!("{}", only.text()),
        _ => {
            let shown =
                all.iter().take(if is_ranking { 1 } else { all.len() }).map(Predicted::text);
            say!("{}\n\n{}", comparison(&all), shown.collect::<Vec<_>>().join("\n\n"))
        }
    }
}

impl Predicted {
    fn text(&self) -> String {
        let Self { kernel, problem, prediction } = self;
        let title = inert(&format!("{kernel}: {problem}"));
        format!("{title}\n{}\n\n{}", prediction.headline(), prediction.text()).trim_end().to_owned()
    }

    fn json(&self) -> Value {
        let (mut json, shape) = (json!(self.prediction), self.prediction.shape());
        (json["kernel"], json["problem"], json["predicted"]) =
            (json!(self.kernel), json!(self.problem), true.into());
        (json["grid"], json["block"]) = (json!(shape.map(|it| it.0)), json!(shape.map(|it| it.1)));
        json
    }
}

fn comparison(all: &[Predicted]) -> String {
    let best = all.iter().map(|it| it.prediction.microseconds).fold(f64::INFINITY, f64::min);
    let row = |Predicted { kernel, prediction, .. }: &Predicted| {
        let (grid, block, warps) = prediction.shape()?;
        let ratio = prediction.microseconds / best;
        Some(vec![
            inert(kernel),
            extent(block),
            extent(grid),
            warps.to_string(),
            prediction.time(),
            format!("{ratio:.2}×"),
            prediction.limit.to_owned(),
        ])
    };
    table(
        &["kernel", ">block", ">grid", ">warps that fit", ">predicted", ">over best", "limit"],
        all.iter().filter_map(row),
    )
}
