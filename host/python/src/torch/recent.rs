//! The products that PyTorch has made lately. Its allocator gives a step of a model the addresses
//! that it gave the step before, so most products come again exactly, and need no second planning.

use super::lock;
use super::product::Product;
use lru::LruCache;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use warpline::raw::Prepared;

const REMEMBERED: NonZero<usize> = NonZero::new(4096).unwrap();

/// Never locked during a call to the driver, which may wait for another thread's work.
static RECENT: LazyLock<Mutex<LruCache<Product, Prepared>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));

pub fn take(product: &Product) -> Option<Prepared> {
    lock(&RECENT).pop(product)
}

pub fn keep(product: Product, prepared: Prepared) {
    let displaced = lock(&RECENT).push(product, prepared);
    drop(displaced);
}

/// Frees their graphs.
pub fn forget_products() {
    let all = std::mem::replace(&mut *lock(&RECENT), LruCache::new(REMEMBERED));
    drop(all);
}
