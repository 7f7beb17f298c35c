//! The products that PyTorch has made lately. Its allocator gives a step of a model the addresses
//! that it gave the step before, so most products come again exactly, and need no second planning.

use super::lock;
use super::product::Product;
use lru::LruCache;
use std::sync::{LazyLock, Mutex};
use warpline::raw::Prepared;

/// A product that has not come among so many is forgotten, which makes room for another's graph.
const REMEMBERED: u64 = 4096;

/// Never locked during a call to the driver, which may wait for another thread's work.
static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(|| Mutex::new(Recent::new()));

struct Recent {
    /// Each with its place in the count.
    products: LruCache<Product, (u64, Prepared)>,
    count: u64,
}

impl Recent {
    fn new() -> Self {
        Self { products: LruCache::unbounded(), count: 0 }
    }
}

pub fn take(product: &Product) -> Option<Prepared> {
    lock(&RECENT).products.pop(product).map(|(_, prepared)| prepared)
}

pub fn keep(product: Product, prepared: Prepared) {
    let _forgotten = {
        let Recent { products, count } = &mut *lock(&RECENT);
        *count += 1;
        let twin = products.put(product, (*count, prepared));
        let is_stale =
            products.peek_lru().is_some_and(|(_, (last, _))| last + REMEMBERED <= *count);
        (twin, is_stale.then(|| products.pop_lru()))
    };
}

/// Destroys their graphs.
pub fn forget_products() {
    let _forgotten = std::mem::replace(&mut *lock(&RECENT), Recent::new());
}
