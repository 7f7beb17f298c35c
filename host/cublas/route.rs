//! Who called a replacement, and where the call was going.

use super::image::Image;
use super::library::Library;
use std::sync::OnceLock;

/// A replacement has a copy for each route: enough for each kind of caller of CUDA 12 and of 13.
pub const ROUTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Its calls are on its current stream, so its allocator can serve them.
    Torch,
    /// cuSOLVER or MAGMA, which have streams of their own.
    Solver,
    Other,
}

impl Caller {
    /// `None` for cuBLAS itself, whose calls to cuBLASLt have been offered to us once already.
    pub fn of(image: &Image<'_>) -> Option<Self> {
        const SOLVERS: [&[u8]; 3] = [b"libcusolver", b"libmagma", b"libtorch_cuda_linalg"];
        match image.name() {
            _ if Library::is_cublas(image) => None,
            b"libtorch_cuda.so" => Some(Self::Torch),
            name if SOLVERS.iter().any(|solver| name.starts_with(solver)) => Some(Self::Solver),
            _ => Some(Self::Other),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route {
    /// The function that gets what we leave.
    pub original: usize,
    pub caller: Caller,
    pub library: Library,
}

/// One of cuBLAS's or cuSOLVER's functions.
pub struct Function {
    pub name: &'static str,
    routes: [OnceLock<Route>; ROUTES],
    /// The address of the replacement for each.
    replacements: fn() -> [usize; ROUTES],
}

impl Function {
    pub const fn new(name: &'static str, replacements: fn() -> [usize; ROUTES]) -> Self {
        Self { name, routes: [const { OnceLock::new() }; ROUTES], replacements }
    }

    /// The one that serves `route`, unless all serve others.
    pub fn replacement(&self, route: Route) -> Option<usize> {
        let index = self.routes.iter().position(|it| *it.get_or_init(|| route) == route)?;
        Some((self.replacements)()[index])
    }

    pub fn is_replacement(&self, address: usize) -> bool {
        (self.replacements)().contains(&address)
    }

    pub fn route(&self, index: usize) -> &Route {
        self.routes[index].get().expect("a replacement is handed out with its route")
    }
}
