//! Stands in for the three cuBLAS functions that PyTorch calls for FP32 products. Types and
//! constants are those of cublas_api.h and cublasLt.h.

use super::Torch;
use super::imports::{Import, Library};
use super::product::{Declined, Operand, Product, Spoilt};
use std::ffi::c_void;
use std::io::Write;
use std::panic::catch_unwind;

const SUCCESS: i32 = 0;
const EXECUTION_FAILED: i32 = 13;
const FLOAT32: i32 = 0;
const NO_TRANSPOSE: i32 = 0;
const SCALARS_ON_HOST: i32 = 0;
const COLUMN_MAJOR: i32 = 0;
const MATH_DEFAULT: i32 = 0;
const MATH_TF32: i32 = 3;
/// A flag in the math mode that concerns 16-bit types alone.
const MATH_FULL_REDUCTION: i32 = 16;
const COMPUTE_FP32: i32 = 68;
const COMPUTE_TF32: i32 = 77;
const EPILOGUE_NONE: i32 = 1;
const EPILOGUE_BIAS: i32 = 4;

/// `cublasLtMatmulDescAttributes_t`.
mod operation {
    pub const COMPUTE_TYPE: i32 = 0;
    pub const POINTER_MODE: i32 = 2;
    pub const TRANSPOSE_A: i32 = 3;
    pub const TRANSPOSE_B: i32 = 4;
    pub const EPILOGUE: i32 = 7;
    pub const BIAS: i32 = 8;
}

/// `cublasLtMatrixLayoutAttribute_t`.
mod layout {
    pub const TYPE: i32 = 0;
    pub const ORDER: i32 = 1;
    pub const ROWS: i32 = 2;
    pub const COLUMNS: i32 = 3;
    pub const LEADING: i32 = 4;
    pub const BATCH: i32 = 5;
    pub const BATCH_STRIDE: i32 = 6;
}

type Handle = *mut c_void;
type Getter<T> = unsafe extern "C" fn(Handle, &mut T) -> i32;
type AttributeGetter = unsafe extern "C" fn(Handle, i32, *mut c_void, usize, &mut usize) -> i32;

/// Defines the replacement for a function, and its type. The body reads the arguments as a
/// product, or as `None` if they are not FP32.
macro_rules! replacement {
    ($type:ident, $name:ident($($arg:ident: $kind:ty),*), |$cublas:ident| $read:expr) => {
        type $type = unsafe extern "C" fn($($kind),*) -> i32;

        unsafe extern "C" fn $name($($arg: $kind),*) -> i32 {
            let torch = Torch::get().expect("PyTorch is found before its calls are diverted");
            let $cublas = &torch.cublas;
            // SAFETY: PyTorch's arguments are valid for cuBLAS, which asks the same of them.
            unsafe { offer(torch, $read).unwrap_or_else(|| ($cublas.$name.original)($($arg),*)) }
        }
    };
}

replacement!(
    Sgemm,
    sgemm(
        handle: Handle, op_a: i32, op_b: i32, m: i32, n: i32, k: i32, alpha: *const f32, a: u64,
        lda: i32, b: u64, ldb: i32, beta: *const f32, c: u64, ldc: i32
    ),
    |cublas| {
        let operands = [(a, op_a, lda, 0), (b, op_b, ldb, 0), (c, NO_TRANSPOSE, ldc, 0)];
        Some(cublas.read_sgemm(handle, [m, n, k, 1], [alpha, beta], operands))
    }
);

replacement!(
    Batched,
    batched(
        handle: Handle, op_a: i32, op_b: i32, m: i32, n: i32, k: i32, alpha: *const f32, a: u64,
        lda: i32, step_a: i64, b: u64, ldb: i32, step_b: i64, beta: *const f32, c: u64, ldc: i32,
        step_c: i64, batch: i32
    ),
    |cublas| {
        let operands =
            [(a, op_a, lda, step_a), (b, op_b, ldb, step_b), (c, NO_TRANSPOSE, ldc, step_c)];
        Some(cublas.read_sgemm(handle, [m, n, k, batch], [alpha, beta], operands))
    }
);

replacement!(
    LtMatmul,
    lt_matmul(
        handle: Handle, operation: Handle, alpha: *const f32, a: u64, a_layout: Handle, b: u64,
        b_layout: Handle, beta: *const f32, c: u64, c_layout: Handle, d: u64, d_layout: Handle,
        algorithm: Handle, workspace: u64, workspace_bytes: usize, stream: Handle
    ),
    |cublas| {
        let operands = [(a, a_layout), (b, b_layout), (d, d_layout)];
        let is_fp32 = |&(_, it)| attribute(cublas.of_layout, it, layout::TYPE).ok() == Some(FLOAT32);
        let is_in_place = (c, c_layout) == (d, d_layout);
        (operands.iter().all(is_fp32))
            .then(|| cublas.read_lt([handle, operation, stream], [alpha, beta], operands, is_in_place))
    }
);

/// The status for PyTorch, or `None` if cuBLAS is to have the call.
///
/// # Safety
/// As for [`Product::run`].
unsafe fn offer(torch: &Torch, product: Option<Result<Product, Declined>>) -> Option<i32> {
    // SAFETY: the caller's promise.
    let run = |product: Product| unsafe { product.run(&torch.allocator) };
    let product = product?;
    // A panic has printed its message. An exception leaves the program a chance to save its work.
    let Ok(outcome) = catch_unwind(|| product.and_then(run)) else { return Some(EXECUTION_FAILED) };
    match outcome {
        Ok(Ok(())) => Some(SUCCESS),
        Ok(Err(Spoilt(error))) => {
            // PyTorch raises an exception, but a status cannot tell it the cause.
            let _ = writeln!(std::io::stderr(), "warpline: {error}");
            Some(EXECUTION_FAILED)
        }
        Err(declined) => {
            declined.count();
            None
        }
    }
}

pub struct Cublas {
    sgemm: Import<Sgemm>,
    batched: Import<Batched>,
    lt_matmul: Import<LtMatmul>,
    stream: Getter<usize>,
    math_mode: Getter<i32>,
    pointer_mode: Getter<i32>,
    of_operation: AttributeGetter,
    of_layout: AttributeGetter,
}

impl Cublas {
    pub fn find(torch: &Library) -> Result<Self, String> {
        // SAFETY: the types are those of cuBLAS's headers.
        unsafe {
            Ok(Self {
                sgemm: torch.import("cublasSgemm_v2")?,
                batched: torch.import("cublasSgemmStridedBatched")?,
                lt_matmul: torch.import("cublasLtMatmul")?,
                stream: torch.function("cublasGetStream_v2")?,
                math_mode: torch.function("cublasGetMathMode")?,
                pointer_mode: torch.function("cublasGetPointerMode_v2")?,
                of_operation: torch.function("cublasLtMatmulDescGetAttribute")?,
                of_layout: torch.function("cublasLtMatrixLayoutGetAttribute")?,
            })
        }
    }

    /// Has PyTorch call the replacements, or the originals.
    pub fn divert(&self, to_us: bool) -> Result<(), String> {
        self.sgemm.redirect(to_us.then_some(sgemm))?;
        self.batched.redirect(to_us.then_some(batched))?;
        self.lt_matmul.redirect(to_us.then_some(lt_matmul))
    }

    /// Each operand is an address, a transpose, a leading dimension and a batch's stride.
    ///
    /// # Safety
    /// The arguments are valid for `cublasSgemmStridedBatched`.
    unsafe fn read_sgemm(
        &self,
        handle: Handle,
        [m, n, k, batch]: [i32; 4],
        scalars: [*const f32; 2],
        operands: [(u64, i32, i32, i64); 3],
    ) -> Result<Product, Declined> {
        let shapes = [[m, k], [k, n], [m, n]];
        let operands = std::array::from_fn(|index| {
            let ((address, op, leading, step), [rows, cols]) = (operands[index], shapes[index]);
            let is_transposed = op != NO_TRANSPOSE;
            let [rows, cols] = if is_transposed { [cols, rows] } else { [rows, cols] };
            let sizes = [rows.into(), cols.into(), leading.into(), step];
            Operand { address, is_transposed, sizes }
        });
        // SAFETY: the caller's promise.
        unsafe {
            match setting(self.math_mode, handle)? & !MATH_FULL_REDUCTION {
                MATH_DEFAULT => require(setting(self.pointer_mode, handle)? == SCALARS_ON_HOST)?,
                MATH_TF32 => return Err(Declined::Tf32),
                _ => return Err(Declined::Unsupported),
            }
            let (stream, scalars) =
                (setting(self.stream, handle)?, scalars.map(|it| it.read().to_bits()));
            Ok(Product { scalars, operands, batch, bias: None, stream, handle: handle.addr() })
        }
    }

    /// Each operand is an address and an FP32 layout.
    ///
    /// # Safety
    /// The arguments are valid for `cublasLtMatmul`.
    unsafe fn read_lt(
        &self,
        [handle, operation, stream]: [Handle; 3],
        scalars: [*const f32; 2],
        [a, b, d]: [(u64, Handle); 3],
        is_in_place: bool,
    ) -> Result<Product, Declined> {
        use {layout::*, operation::*};
        // SAFETY: the caller's promise.
        unsafe {
            let option = |name| attribute::<i32>(self.of_operation, operation, name);
            match option(COMPUTE_TYPE)? {
                COMPUTE_FP32 => require(option(POINTER_MODE)? == SCALARS_ON_HOST)?,
                COMPUTE_TF32 => return Err(Declined::Tf32),
                _ => return Err(Declined::Unsupported),
            }
            require(is_in_place || *scalars[1] == 0.0)?;
            let batch = attribute(self.of_layout, d.1, BATCH)?;
            let bias = match option(EPILOGUE)? {
                EPILOGUE_NONE => None,
                EPILOGUE_BIAS if batch == 1 => Some(attribute(self.of_operation, operation, BIAS)?),
                _ => return Err(Declined::Unsupported),
            };
            let operand = |(address, layout), op| {
                require(attribute::<i32>(self.of_layout, layout, ORDER)? == COLUMN_MAJOR)?;
                let size = |name| attribute(self.of_layout, layout, name);
                let sizes = [size(ROWS)?, size(COLUMNS)?, size(LEADING)?, size(BATCH_STRIDE)?];
                Ok::<_, Declined>(Operand { address, is_transposed: op != NO_TRANSPOSE, sizes })
            };
            let (a, b) = (operand(a, option(TRANSPOSE_A)?)?, operand(b, option(TRANSPOSE_B)?)?);
            let operands = [a, b, operand(d, NO_TRANSPOSE)?];
            let (stream, scalars) =
                (stream.expose_provenance(), scalars.map(|it| it.read().to_bits()));
            Ok(Product { scalars, operands, batch, bias, stream, handle: handle.addr() })
        }
    }
}

fn require(condition: bool) -> Result<(), Declined> {
    if condition { Ok(()) } else { Err(Declined::Unsupported) }
}

/// # Safety
/// `handle` is a live cuBLAS handle.
unsafe fn setting<T: Default>(getter: Getter<T>, handle: Handle) -> Result<T, Declined> {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    require(unsafe { getter(handle, &mut value) } == SUCCESS).map(|()| value)
}

/// # Safety
/// `descriptor` is a live one of the getter's kind, and `T` is an integer.
unsafe fn attribute<T: Default>(
    getter: AttributeGetter,
    descriptor: Handle,
    name: i32,
) -> Result<T, Declined> {
    let mut value = T::default();
    // SAFETY: the caller's promise. cuBLAS refuses a size that is not the attribute's.
    let status =
        unsafe { getter(descriptor, name, (&raw mut value).cast(), size_of::<T>(), &mut 0) };
    require(status == SUCCESS).map(|()| value)
}
