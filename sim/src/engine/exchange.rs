//! Shuffles, votes and the other exchanges between the lanes of a warp.

use super::collective::Party;
use super::findings::Verdict;
use super::marks::{Marks, either, union};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, Row, each, first, groups, has, lanes_where, row};
use crate::program::{Collective, Exchange, ExchangeKind, Shuffle};

/// What the lanes that take part have put forward.
struct Offers {
    lanes: Lanes,
    values: [u64; 32],
    votes: Lanes,
    marks: Row,
}

/// The lane that `lane` reads in a shuffle, if it lies in the same segment.
fn shuffle_source(mode: Shuffle, lane: usize, operand: u32, control: u32) -> Option<usize> {
    let (lane, operand) = (lane as i32, operand as i32 & 31);
    let (clamp, segment) = (control as i32 & 31, (control >> 8) as i32 & 31);
    let bound = lane & segment | clamp & !segment;
    let (source, is_valid) = match mode {
        Shuffle::Up => (lane - operand, lane - operand >= bound),
        Shuffle::Down => (lane + operand, lane + operand <= bound),
        Shuffle::Butterfly => (lane ^ operand, lane ^ operand <= bound),
        Shuffle::Index => {
            let source = lane & segment | operand & !segment;
            (source, source <= bound)
        }
    };
    is_valid.then_some(source as usize)
}

impl Turn<'_, '_> {
    pub fn warp_barrier(&mut self, parties: &[Party]) {
        let present = parties.iter().fold(0, |all, party| all | party.lanes);
        for party in parties {
            let Collective::WarpBarrier(members) = party.op else { continue };
            let masks = *self.warp.registers.row(members.low);
            self.check_own_membership(party, &masks);
            groups(party.lanes, |lane| masks[lane])
                .for_each(|(mask, _)| self.synchronise(mask & present));
        }
    }

    fn check_own_membership(&mut self, party: &Party, masks: &[Lanes; 32]) {
        let strays = party.lanes & lanes_where(|lane| !has(masks[lane], lane));
        if strays != 0 {
            self.pc = party.pc;
            let mask = masks[first(strays)];
            self.report(FindingKind::BarrierDivergence, first(strays), |_| {
                format!("its lane is not in the member mask {mask:#010x} that it gives")
            });
        }
    }

    pub fn exchange(&mut self, parties: &[Party]) {
        let exchanges = parties.iter().filter_map(|party| match party.op {
            Collective::Exchange(exchange) => Some((party, exchange)),
            _ => None,
        });
        // A lane that takes no part offers nothing defined, so it shows as NaN.
        let mut offers = Offers { lanes: 0, values: [u64::MAX; 32], votes: 0, marks: [0; 32] };
        for (party, exchange) in exchanges.clone() {
            let registers = &self.warp.registers;
            offers.lanes |= party.lanes;
            offers.votes |= party.lanes & registers.holds(exchange.condition);
            each(party.lanes)
                .for_each(|lane| offers.values[lane] = registers.get(exchange.value, lane));
            if self.run.trace.is_some() {
                let vote =
                    self.warp.marks.get(self.run.program.rows + exchange.condition.predicate);
                let marks = either(self.warp.marks.of_value(exchange.value), vote);
                each(party.lanes).for_each(|lane| offers.marks[lane] = marks[lane]);
            }
        }
        for (party, exchange) in exchanges {
            let masks = *self.warp.registers.row(exchange.members.low);
            if !matches!(exchange.kind, ExchangeKind::Active) {
                if offers.lanes == self.warp.registers.live {
                    self.warp.order.exchanged = self.run.tick();
                }
                self.check_own_membership(party, &masks);
            }
            self.follow_exchange(party, exchange, &offers, &masks);
            for lane in each(party.lanes) {
                let (value, flag) =
                    self.outcome(exchange, &offers, lane, masks[lane] & offers.lanes);
                self.warp.registers.set_lane(exchange.result, lane, value.into());
                self.warp.registers.set_predicate(
                    exchange.flag,
                    1 << lane,
                    u32::from(flag) << lane,
                );
            }
        }
    }

    /// The lane that `lane` takes its value from, if this is a shuffle and it has one.
    fn source(&self, exchange: &Exchange, lane: usize) -> Option<usize> {
        let ExchangeKind::Shuffle { mode, lane: operand, clamp } = exchange.kind else {
            return None;
        };
        let [operand, control] = [operand, clamp].map(|id| self.warp.registers.row(id)[lane]);
        shuffle_source(mode, lane, operand, control)
    }

    /// Doubts what a shuffle takes from an absent lane, and hands on the marks of the rest.
    fn follow_exchange(
        &mut self,
        party: &Party,
        exchange: &Exchange,
        offers: &Offers,
        masks: &Row,
    ) {
        let members = |lane: usize| offers.lanes & masks[lane];
        let is_absent = |&lane: &usize| {
            members(lane) != Lanes::MAX
                && self.source(exchange, lane).is_some_and(|it| !has(members(lane), it))
        };
        let bereft =
            each(party.lanes).filter(is_absent).fold(0, |all: Lanes, lane| all | 1 << lane);
        let mut doubt: Marks = 0;
        if bereft != 0 && !self.run.program.notes[party.pc].is_library {
            self.pc = party.pc;
            let (place, source) = (self.place(first(bereft)), self.source(exchange, first(bereft)));
            let (kind, count) = (FindingKind::Uninitialised, bereft.count_ones());
            let position = self.run.record(kind, Verdict::BugIfUsed, place, None, count, |_| {
                let source = source.unwrap_or_default();
                format!(
                    "it shuffles from lane {source}, which takes no part, so the value is undefined"
                )
            });
            doubt = self.run.findings.marks(position);
        }
        if self.run.trace.is_none() {
            return;
        }
        let (marks, flag) = match exchange.kind {
            ExchangeKind::Shuffle { lane: operand, .. } => {
                let taken = |lane| offers.marks[self.source(exchange, lane).unwrap_or(lane)];
                let marks = row(|lane| if has(bereft, lane) { doubt } else { taken(lane) });
                let choice = self.warp.marks.get(operand);
                (either(marks, choice), choice)
            }
            _ => [row(|lane| union(&offers.marks, masks[lane])); 2].into(),
        };
        self.warp.marks.set(exchange.result.low, party.lanes, marks);
        self.warp.marks.set(self.run.program.rows + exchange.flag, party.lanes, flag);
    }

    fn outcome(
        &self,
        exchange: &Exchange,
        offers: &Offers,
        lane: usize,
        members: Lanes,
    ) -> (u32, bool) {
        let (values, votes) = (&offers.values, offers.votes & members);
        let alike = || members & lanes_where(|other| values[other] == values[lane]);
        match exchange.kind {
            ExchangeKind::Shuffle { .. } => {
                let source = self.source(exchange, lane);
                (values[source.unwrap_or(lane)] as u32, source.is_some())
            }
            ExchangeKind::All => (0, votes == members),
            ExchangeKind::Any => (0, votes != 0),
            ExchangeKind::Uniform => (0, votes == members || votes == 0),
            ExchangeKind::Ballot => (votes, false),
            ExchangeKind::MatchAny => (alike(), false),
            ExchangeKind::MatchAll => {
                (if alike() == members { members } else { 0 }, alike() == members)
            }
            ExchangeKind::Elect => (first(members) as u32, lane == first(members)),
            ExchangeKind::Active => (offers.lanes, false),
            ExchangeKind::Reduce(combine) => (
                each(members).map(|other| values[other] as u32).reduce(combine).unwrap_or(0),
                false,
            ),
        }
    }
}
