use checks_common::shapes::Size;
use cuda_std::prelude::*;
use warpline_kit::prelude::*;

/// Gives each pixel its own place. The first way is the mistake that `own` must refuse.
#[kernel]
pub unsafe fn places(by_rows: bool, size: Size, image: Output<Size>) {
    let at = thread::index_2d();
    let own = if by_rows { image.own_2d(size.width as usize) } else { image.own() };
    if let Some(own) = own.filter(|_| at.x < size.width && at.y < size.height) {
        own.set(Size { width: at.x, height: at.y });
    }
}
