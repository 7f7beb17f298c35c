//! What has been planned lately. PyTorch's allocator gives a step of a model the addresses that it
//! gave the step before, so most products come again exactly, and need no second planning.

use lru::LruCache;
use std::hash::Hash;

/// A key that has not come among so many is forgotten, which makes room for another's graph.
const REMEMBERED: u64 = 4096;

pub struct Recent<K, V> {
    /// Each with its place in the count.
    entries: LruCache<K, (u64, V)>,
    count: u64,
}

impl<K: Hash + Eq, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), count: 0 }
    }
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub fn take(&mut self, key: &K) -> Option<V> {
        self.entries.pop(key).map(|(_, value)| value)
    }

    /// Returns what it forgets, for the caller to drop outside any lock.
    pub fn keep(&mut self, key: K, value: V) -> [Option<V>; 2] {
        self.count += 1;
        let twin = self.entries.put(key, (self.count, value));
        let is_stale =
            self.entries.peek_lru().is_some_and(|(_, (last, _))| last + REMEMBERED <= self.count);
        let oldest = is_stale.then(|| self.entries.pop_lru()).flatten();
        [twin.map(|(_, value)| value), oldest.map(|(_, (_, value))| value)]
    }
}
