//! Barriers, fences and exchanges between lanes.

use super::{Decoded, Decoder, Reject};
use crate::program::{
    Barrier, Collective, Condition, Exchange, ExchangeKind, Fence, Mbarrier, MbarrierAction, Op,
    Reduction, Shuffle, Value,
};
use crate::syntax::Type;

impl From<Collective> for Op {
    fn from(collective: Collective) -> Self {
        Self::Collective(Box::new(collective))
    }
}

impl Decoder<'_, '_> {
    pub(super) fn barrier(&mut self) -> Decoded {
        let is_aligned = self.take("aligned") || self.name == "bar";
        if self.take("warp") {
            self.require_any(&["sync"])?;
            return Ok(Collective::WarpBarrier(self.source(Type::B32)?).into());
        }
        if self.take("cluster") {
            let is_relaxed = self.take_is_relaxed();
            return Ok(match self.require_any(&["arrive", "wait"])? {
                "arrive" => Collective::ClusterArrive { is_relaxed },
                _ => Collective::ClusterWait,
            }
            .into());
        }
        self.take("cta");
        let action = self.require_any(&["sync", "arrive", "red"])?;
        let reduction = if action == "red" { Some(self.reduction()?) } else { None };
        let id = self.source(Type::B32)?;
        let has_count = self.operands.len() > usize::from(reduction.is_some());
        let threads = if has_count { Some(self.source(Type::B32)?) } else { None };
        let vote = if reduction.is_some() { self.condition()? } else { Condition::FALSE };
        let waits = action != "arrive";
        Ok(Collective::Barrier(Barrier { id, threads, waits, is_aligned, vote, reduction }).into())
    }

    fn reduction(&mut self) -> Decoded<Reduction> {
        self.take_type()?;
        Ok(match self.require_any(&["popc", "and", "or"])? {
            "popc" => Reduction::Count(self.destination()?),
            "and" => Reduction::All(self.predicate()?),
            _ => Reduction::Any(self.predicate()?),
        })
    }

    /// Barriers order memory unless they say otherwise. The scope is dropped, since libraries
    /// leave it at `.cta` on a peer's barrier.
    fn take_is_relaxed(&mut self) -> bool {
        let is_relaxed = self.take("relaxed");
        self.take_ordering();
        is_relaxed
    }

    pub(super) fn fence(&mut self) -> Decoded {
        if self.take("proxy") {
            let is_async = self.modifiers.iter().any(|name| name.starts_with("async"));
            let nothing = self.ignore();
            return Ok(if is_async { Op::ProxyFence } else { nothing });
        }
        // A fence for only some accesses is taken to be for all.
        self.take_with(|name| {
            (name == "mbarrier_init" || name.starts_with("sync_restrict")).then_some(())
        });
        let order = self.take_any(&["sc", "acq_rel", "acquire", "release"]);
        let (acquires, releases) = (order != Some("release"), order != Some("acquire"));
        Ok(Op::Fence(Fence { scope: self.take_scope(), acquires, releases }))
    }

    pub(super) fn mbarrier(&mut self) -> Decoded {
        let (window, is_relaxed) = (self.take_window(), self.take_is_relaxed());
        self.take_type()?;
        let tests = self.take_any(&["test_wait", "try_wait"]).is_some();
        let arrival = self.take_any(&["arrive", "arrive_drop"]);
        let (address, action);
        if tests {
            let result = self.predicate()?;
            address = self.address(window)?;
            let (phase, is_parity) = (self.source(Type::B64)?, self.take("parity"));
            let _time_limit = self.optional_source()?;
            action = MbarrierAction::Test { phase, is_parity, result };
        } else if let Some(arrival) = arrival {
            self.take("noComplete");
            let state = self.destination()?;
            address = self.address(window)?;
            let expected_bytes =
                if self.take("expect_tx") { self.source(Type::B32)? } else { Value::ZERO };
            let count = self.optional_source()?.unwrap_or_else(|| self.names.constant(1));
            action =
                MbarrierAction::Arrive { count, expected_bytes, drops: arrival != "arrive", state };
        } else {
            let name = self.require_any(&["init", "inval", "expect_tx", "complete_tx"])?;
            address = self.address(window)?;
            action = match name {
                "init" => MbarrierAction::Init(self.source(Type::B32)?),
                "expect_tx" => MbarrierAction::Expect(self.source(Type::B32)?),
                "complete_tx" => MbarrierAction::Complete(self.source(Type::B32)?),
                _ => MbarrierAction::Invalidate,
            };
        }
        Ok(Op::Mbarrier(Box::new(Mbarrier { address, action, is_relaxed })))
    }

    pub(super) fn exchange(&mut self) -> Decoded {
        if self.name != "activemask" {
            self.require_any(&["sync"])?;
        }
        let of = if self.name == "elect" { Type::B32 } else { self.take_type()? };
        let (first, second) = self.pair()?;
        let (result, flag) = match of {
            Type::PRED => (Value::SINK, self.predicate_of(Some(first))?),
            _ => (self.destination_of(first)?, self.predicate_of(second)?),
        };
        let (value, condition) = match self.name {
            "vote" => (Value::ZERO, self.condition()?),
            "elect" | "activemask" => (Value::ZERO, Condition::TRUE),
            _ => (self.source(of)?, Condition::TRUE),
        };
        let kind = self.exchange_kind(of)?;
        let members = if self.name == "activemask" { Value::ZERO } else { self.source(Type::B32)? };
        Ok(Collective::Exchange(Exchange { members, kind, value, condition, result, flag }).into())
    }

    fn exchange_kind(&mut self, of: Type) -> Decoded<ExchangeKind> {
        let mode = self.modifiers.pop().unwrap_or_default();
        let mut shuffle = |mode| {
            let [lane, clamp] = self.sources(&[Type::B32; 2])?.map(|value| value.low);
            Ok(ExchangeKind::Shuffle { mode, lane, clamp })
        };
        Ok(match (mode, of.is_signed()) {
            ("up", _) => shuffle(Shuffle::Up)?,
            ("down", _) => shuffle(Shuffle::Down)?,
            ("bfly", _) => shuffle(Shuffle::Butterfly)?,
            ("idx", _) => shuffle(Shuffle::Index)?,
            ("all", _) if of == Type::PRED => ExchangeKind::All,
            ("any", _) if of == Type::PRED => ExchangeKind::Any,
            ("all", _) => ExchangeKind::MatchAll,
            ("any", _) => ExchangeKind::MatchAny,
            ("uni", _) => ExchangeKind::Uniform,
            ("ballot", _) => ExchangeKind::Ballot,
            _ if of.is_float() => return Err(Reject::Unsupported),
            ("add", _) => ExchangeKind::Reduce(u32::wrapping_add),
            ("and", _) => ExchangeKind::Reduce(|a, b| a & b),
            ("or", _) => ExchangeKind::Reduce(|a, b| a | b),
            ("xor", _) => ExchangeKind::Reduce(|a, b| a ^ b),
            ("min", false) => ExchangeKind::Reduce(u32::min),
            ("max", false) => ExchangeKind::Reduce(u32::max),
            ("min", true) => ExchangeKind::Reduce(|a, b| (a as i32).min(b as i32) as u32),
            ("max", true) => ExchangeKind::Reduce(|a, b| (a as i32).max(b as i32) as u32),
            ("", _) if self.name == "elect" => ExchangeKind::Elect,
            ("", _) if self.name == "activemask" => ExchangeKind::Active,
            _ => return Err(Reject::Unsupported),
        })
    }
}
