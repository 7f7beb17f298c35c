//! Copies of global memory for other cores to work on, and taking back what they wrote.

use super::global::{Buffer, Global, Use};

/// A buffer this small is copied even if the launch has not touched it yet.
const SMALL_BYTES: u64 = 256 << 10;

impl Buffer {
    /// To a core, any other is out of bounds. One that stands for the host's is filled when touched.
    fn is_copied(&self) -> bool {
        self.current_use != Use::Nothing || self.size() <= SMALL_BYTES && self.host.is_none()
    }
}

impl Global {
    pub fn copied_bytes(&self) -> u64 {
        self.buffers.iter().filter(|it| it.is_copied()).map(Buffer::size).sum()
    }

    pub fn has_strong_access(&self) -> bool {
        let mut all = self.buffers.iter().filter_map(|buffer| buffer.touched.as_deref());
        all.any(|[_, _, reads, writes]| !reads.is_empty() || !writes.is_empty())
    }

    pub fn copy_for_core(&self) -> Self {
        let copy = |it: &Buffer| {
            let memory = it.memory.part(0..it.memory.bytes.len());
            Buffer {
                is_heap: it.is_heap,
                is_new: true,
                element: it.element,
                tracking: it.tracking,
                unfinished_use: it.unfinished_use,
                ..Buffer::new(it.base, String::new(), memory, it.is_constant)
            }
        };
        let buffers = self.buffers.iter().filter(|it| it.is_copied()).map(copy).collect();
        Self { buffers, aliases: self.aliases.clone(), ..Self::default() }
    }

    /// Takes in what was done to `copies`, unless two of all these touched a byte that either wrote.
    pub fn merge(&mut self, copies: &[&Self]) -> bool {
        let twins = |base| copies.iter().filter_map(move |it| Some(&it.buffers[it.nearest(base)?]));
        let has_clash = |buffer: &Buffer| {
            let mut all = Vec::from_iter(buffer.touched.as_deref());
            all.extend(twins(buffer.base).filter_map(|twin| twin.touched.as_deref()));
            let mut pairs = (0..all.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
            pairs.any(|(a, b)| {
                [(0, 1), (1, 0), (1, 1)].into_iter().any(|(x, y)| all[a][x].meets(&all[b][y]))
            })
        };
        if self.buffers.iter().any(has_clash) {
            return false;
        }
        for buffer in &mut self.buffers {
            for twin in twins(buffer.base) {
                let Some(touched) = twin.touched.as_deref() else { continue };
                for run in touched[1].runs() {
                    buffer.memory.write(run.start, &twin.memory.bytes[run]);
                }
                let own = buffer.touched.get_or_insert_default();
                own.iter_mut().zip(touched).for_each(|(own, theirs)| own.join(theirs));
                buffer.current_use = buffer.current_use.max(twin.current_use);
            }
        }
        true
    }
}
