//! What the observed addresses say about a kernel, in plain words.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use sim::{Access, AccessKind, Space};

use crate::buffer::{Buffer, SCRATCH};
use crate::pattern::{Pattern, WARP, active_addresses, badness, excess, turns};
use crate::recorder::{Tally, target, volume};
use crate::run::Run;
use crate::sources::Place;
use crate::words::{counted, grouped, listed};

/// The most sites described. The rest waste less.
const MAX_SITES: usize = 8;
/// Waste below one part in this many of a run's traffic is not worth a change.
const NEGLIGIBLE: u64 = 100;
/// Loading each element this often or more is worth a kernel's attention.
const COSTLY_RELOADS: f64 = 16.0;

#[derive(Serialize)]
pub(crate) struct Note {
    /// Whether it is worth changing the kernel for.
    pub(crate) costly: bool,
    pub(crate) message: String,
}

/// Everything that one source line does, in one direction, to one buffer or to shared memory.
struct Site<'run> {
    place: &'run Place,
    buffer: Option<&'run Buffer>,
    requests: u64,
    fewest_sectors: u64,
    waste: u64,
    is_costly: bool,
    worst: &'run Access,
}

/// The notes for a run, with the costly ones first.
pub(crate) fn diagnose(run: &Run) -> Vec<Note> {
    let mut sites = sites(run);
    let traffic: u64 =
        sites.iter().map(|site| site.fewest_sectors.max(site.requests) + site.waste).sum();
    for site in &mut sites {
        site.is_costly = site.is_wasteful() && site.waste * NEGLIGIBLE >= traffic;
    }
    sites.sort_by_key(|site| Reverse((site.is_costly, site.waste, site.requests)));
    sites.truncate(MAX_SITES);
    let mut notes = line_notes(&sites);
    notes.extend(reloads(run));
    notes.extend(ragged_warp(run));
    notes.extend(missing_shared(run));
    notes.sort_by_key(|note| !note.costly);
    notes
}

fn sites(run: &Run) -> Vec<Site<'_>> {
    let mut sites = BTreeMap::new();
    for launched in &run.launches {
        for tally @ Tally { worst, .. } in launched.recorder.tallies.values() {
            let (place, buffer) =
                (&launched.places[worst.instruction], target(worst, run.buffers()));
            let key = (place, worst.space == Space::Shared, verb(worst.kind), buffer);
            let buffer = buffer.map(|buffer| &run.buffers()[buffer]);
            let site = sites.entry(key).or_insert(Site {
                place,
                buffer,
                requests: 0,
                fewest_sectors: 0,
                waste: 0,
                is_costly: false,
                worst,
            });
            site.requests += tally.requests;
            site.fewest_sectors += tally.fewest_sectors;
            site.waste += tally.waste;
            if badness(worst) > badness(site.worst) {
                site.worst = worst;
            }
        }
    }
    sites.into_values().collect()
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Load => "loads from",
        AccessKind::Store => "stores to",
        _ => "updates",
    }
}

/// A note for each site. Those of one line share a note if the same is true of them.
fn line_notes(sites: &[Site]) -> Vec<Note> {
    let mut groups: Vec<(&Site, String, Vec<String>)> = Vec::new();
    for site in sites {
        let (account, deed) = (site.account(), site.deed());
        match groups
            .iter_mut()
            .find(|(other, same, _)| other.place == site.place && *same == account)
        {
            Some((_, _, deeds)) => deeds.push(deed),
            None => groups.push((site, account, vec![deed])),
        }
    }
    let note = |(site, account, deeds): (&Site, String, Vec<String>)| Note {
        costly: site.is_costly,
        message: format!("{} {}: {account}", site.place, listed(&deeds)),
    };
    groups.into_iter().map(note).collect()
}

impl Site<'_> {
    fn is_shared(&self) -> bool {
        self.worst.space == Space::Shared
    }

    /// One spare sector is the usual price of a ragged edge or of a warp that spans two rows.
    fn is_wasteful(&self) -> bool {
        if self.is_shared() {
            2 * self.waste >= self.requests.max(1)
        } else {
            excess(self.worst) > 1 && 2 * self.waste >= self.fewest_sectors
        }
    }

    fn deed(&self) -> String {
        let memory = if self.is_shared() { "shared memory" } else { "global memory" };
        format!("{} {}", verb(self.worst.kind), self.buffer.map_or(memory, |buffer| &buffer.name))
    }

    /// The layout of the lanes, what it costs, and what to do about it.
    fn account(&self) -> String {
        if self.worst.bulk {
            return "a bulk copy moves a whole block of memory, with no work for the lanes.".into();
        }
        let addresses: Vec<_> = active_addresses(self.worst).collect();
        let pattern = Pattern::of(&addresses, self.worst.width.into());
        let remedy = match pattern {
            _ if !self.is_costly => "",
            _ if self.is_shared() => {
                " Pad the rows, or swizzle them, so that lanes meet different banks."
            }
            Pattern::Adjacent { .. } => {
                " Make the runs longer, and start each on a multiple of 32 bytes."
            }
            _ => " Let threads that are neighbours in x take neighbouring elements.",
        };
        let cost = match (turns(self.worst), self.waste) {
            (1, _) => self.cost(),
            (lanes, 0) => format!("Up to {lanes} lanes take turns to update one address"),
            (lanes, _) => format!("{}, and up to {lanes} lanes take turns", self.cost()),
        };
        format!("{}. {cost}.{remedy}", self.layout(pattern))
    }

    fn layout(&self, pattern: Pattern) -> String {
        let row = self.buffer.and_then(|b| Some(b.layout.columns? * b.layout.element_bytes()));
        let distance = |bytes: u64| {
            let note = if row == Some(bytes) { ", a whole row" } else { "" };
            format!("{} apart{note}", counted(bytes as usize, "byte"))
        };
        let side_by_side =
            format!("neighbouring lanes lie side by side, {}", distance(self.worst.width.into()));
        match pattern {
            Pattern::OneLane => "one lane takes part".to_owned(),
            Pattern::OneAddress => "all lanes share one address".to_owned(),
            Pattern::Adjacent { runs: 1 } => side_by_side,
            Pattern::Adjacent { runs } => format!("{side_by_side}, in {runs} runs"),
            Pattern::Groups { count, apart } => {
                format!("the lanes share {count} addresses, {}", distance(apart))
            }
            Pattern::Stride(bytes) => format!("neighbouring lanes are {}", distance(bytes)),
            Pattern::Scattered => "the lanes' addresses follow no regular stride".to_owned(),
        }
    }

    fn cost(&self) -> String {
        let is_typical = self.waste == self.requests * u64::from(excess(self.worst));
        let request = if is_typical { "Each request" } else { "The worst request" };
        let Access { sectors, fewest_sectors, bank_conflicts, .. } = *self.worst;
        match (self.is_shared(), self.waste) {
            (true, 0) => "There are no bank conflicts".to_owned(),
            (true, _) => {
                format!("{request} has {}", counted(bank_conflicts as usize, "bank conflict"))
            }
            (false, 0) => "Each request takes the fewest sectors possible".to_owned(),
            (false, _) => {
                format!("{request} takes {sectors} sectors where {fewest_sectors} would do")
            }
        }
    }
}

/// How often the inputs are fetched again.
fn reloads(run: &Run) -> Option<Note> {
    let reloaded = run.buffers().iter().enumerate().filter_map(|(index, buffer)| {
        let loaded: u64 = run.launches.iter().map(|launched| launched.recorder.loaded[index]).sum();
        let times = loaded as f64 / buffer.layout.bytes().max(1) as f64;
        (times >= 1.5 && buffer.name != SCRATCH).then_some((index, times))
    });
    let phrase = |name: &str, times: f64| match times.round() as u64 {
        2 => format!("each element of {name} twice"),
        times => format!("each element of {name} {} times", grouped(times)),
    };
    let (phrases, tileable): (Vec<_>, Vec<_>) = reloaded
        .map(|(at, times)| (phrase(&run.buffers()[at].name, times), tileable_loads(run, at)))
        .unzip();
    let uses_shared = run.launches.iter().any(|l| l.report.totals.shared_load.requests > 0);
    let costly = tileable.into_iter().reduce(f64::max)? >= COSTLY_RELOADS && !uses_shared;
    let remedy = if costly { " A block could load a tile once and share it." } else { "" };
    Some(Note {
        costly,
        message: format!("On average, threads load {}.{remedy}", listed(&phrases)),
    })
}

/// How often each element of a buffer is loaded in a way that a tile could serve. That leaves out
/// a lone scalar, and polls, which must see what other threads write.
fn tileable_loads(run: &Run, buffer: usize) -> f64 {
    let bytes = run.launches.iter().flat_map(|launched| {
        let is_tileable = |Tally { worst, only_address, .. }: &&Tally| {
            let mut qualifiers = launched.report.instructions[worst.instruction].text.split('.');
            worst.kind == AccessKind::Load
                && target(worst, run.buffers()) == Some(buffer)
                && only_address.is_none()
                && !qualifiers.any(|it| matches!(it, "volatile" | "relaxed" | "acquire"))
        };
        launched.recorder.tallies.values().filter(is_tileable).map(|tally| tally.bytes)
    });
    bytes.sum::<u64>() as f64 / run.buffers()[buffer].layout.bytes() as f64
}

/// Blocks that are not whole warps.
fn ragged_warp(run: &Run) -> Option<Note> {
    let mut sizes = run.launches.iter().map(|launched| volume(launched.launch.block) as usize);
    let threads = sizes.find(|threads| threads % WARP != 0)?;
    let message = format!(
        "A block of {} fills {} of the {WARP} lanes of its last warp. A multiple of {WARP} fills them all.",
        counted(threads, "thread"),
        threads % WARP,
    );
    Some(Note { costly: threads < 2 * WARP, message })
}

/// A launch with no dynamic shared memory, whose accesses to shared memory are out of bounds.
fn missing_shared(run: &Run) -> Option<Note> {
    let launches = run.launches.iter().filter(|launched| launched.launch.shared_bytes == 0);
    let mut findings = launches.flat_map(|launched| &launched.report.findings);
    findings.find(|finding| finding.message.contains("dynamic shared memory"))?;
    let message = "The kernel uses dynamic shared memory, and the launch gave it none. Give the \
                   size with --shared; Triton's is the compiled kernel's `metadata.shared`.";
    Some(Note { costly: true, message: message.to_owned() })
}
