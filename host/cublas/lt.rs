//! Reads cuBLASLt's descriptors as a product. Constants are those of cublasLt.h.

use super::arguments::{self, NO_TRANSPOSE, Scalars, check_compute_type, field_of, scalar};
use super::declined::{Declined, require};
use super::library::{AttributeGetter, Handle, Library, SUCCESS};
use crate::ops::blas::{Field, Product, View};

/// `cublasLtMatmulDescAttributes_t`.
mod operation {
    pub const COMPUTE_TYPE: i32 = 0;
    pub const SCALE_TYPE: i32 = 1;
    pub const POINTER_MODE: i32 = 2;
    pub const TRANSPOSES: [i32; 3] = [3, 4, 5];
    pub const FILL_MODE: i32 = 6;
    pub const EPILOGUE: i32 = 7;
    pub const BIAS: i32 = 8;
    pub const SM_COUNT_TARGET: i32 = 15;
    /// The scales of A, B, C and D, and where D's largest magnitude goes.
    pub const EXTRAS: [i32; 5] = [17, 18, 19, 20, 21];
    pub const BIAS_TYPE: i32 = 26;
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
    pub const PLANE_OFFSET: i32 = 7;
    pub const BATCH_MODE: i32 = 8;
}

const COLUMN_MAJOR: i32 = 0;
const ROW_MAJOR: i32 = 1;
const FILL_FULL: i32 = 2;
const EPILOGUE_NONE: i32 = 1;
const EPILOGUE_BIAS: i32 = 4;
/// As the bias's type: that of D, and FP32.
const BIAS_TYPES: [i32; 2] = [-1, 0];

/// An address, and the descriptor of its layout.
pub type Operand = (u64, Handle);

/// The field of A, B and D, if all are of one that we serve.
///
/// # Safety
/// Each layout is null or one of `library`'s.
pub unsafe fn field(library: &Library, layouts: [Handle; 3]) -> Option<Field> {
    // SAFETY: the caller's promise.
    let [a, b, d] =
        layouts.map(|it| unsafe { Descriptor::new(library.of_layout, it) }.get(layout::TYPE).ok());
    field_of([a?, b?, d?])
}

/// `D = alpha · A · B + beta · C + bias`.
///
/// # Safety
/// The arguments are as `library`'s `cublasLtMatmul` takes them.
pub unsafe fn matmul(
    library: &Library,
    field: Field,
    operation: Handle,
    scalars: Scalars,
    [a, b, c, d]: [Operand; 4],
) -> Result<Product, Declined> {
    use operation::*;
    // SAFETY: the caller's promise.
    let operation = unsafe { Descriptor::new(library.of_operation, operation) };
    let option = |name| operation.get::<i32>(name);
    check_compute_type(option(COMPUTE_TYPE)?)?;
    if option(POINTER_MODE)? != 0 {
        return Err(Declined::DeviceScalars);
    }
    if option(SM_COUNT_TARGET)? != 0 {
        return Err(Declined::CarveOut);
    }
    require(field_of([option(SCALE_TYPE)?; 3]) == Some(field) && option(FILL_MODE)? == FILL_FULL)?;
    require(EXTRAS.iter().all(|&name| operation.get::<u64>(name) == Ok(0)))?;

    let [op_a, op_b, op_c] = TRANSPOSES.map(option);
    require(op_c? == NO_TRANSPOSE)?;
    let view = |(address, layout), op| {
        // SAFETY: the caller's promise.
        view(unsafe { Descriptor::new(library.of_layout, layout) }, field, address, op)
    };
    // SAFETY: the caller's promise. They are in host memory, and of this type.
    let [alpha, beta] = scalars.map(|it| unsafe { scalar(field, it) });
    let (a, b, d) = (view(a, op_a?)?, view(b, op_b?)?, view(d, NO_TRANSPOSE)?);
    let addend =
        if beta?.is_zero() { None } else { Some(view(c, NO_TRANSPOSE)?).filter(|&c| c != d) };
    let bias = match option(EPILOGUE)? {
        EPILOGUE_NONE => None,
        EPILOGUE_BIAS if field == Field::Real && d.count == 1 && !d.is_transposed => {
            require(BIAS_TYPES.contains(&option(BIAS_TYPE)?))?;
            Some(operation.get(BIAS)?)
        }
        _ => return Err(Declined::Unsupported),
    };
    Ok(if d.is_transposed {
        let ([a, b, d], addend) = ([b, a, d].map(View::transposed), addend.map(View::transposed));
        Product { addend, ..Product::new(alpha?, a, b, beta?, d) }
    } else {
        Product { addend, bias, ..Product::new(alpha?, a, b, beta?, d) }
    })
}

fn view(layout: Descriptor, field: Field, address: u64, op: i32) -> Result<View, Declined> {
    use layout::*;
    require(
        field_of([layout.get(TYPE)?; 3]) == Some(field) && layout.get::<i64>(PLANE_OFFSET)? == 0,
    )?;
    // Batches of pointers came with CUDA 12.9.
    require(layout.get::<i32>(BATCH_MODE).unwrap_or(0) == 0)?;
    let (rows, cols) = (layout.get(ROWS)?, layout.get(COLUMNS)?);
    let shape = if op == NO_TRANSPOSE { [rows, cols] } else { [cols, rows] };
    let operand = (address, op, layout.get(LEADING)?, layout.get(BATCH_STRIDE)?);
    let view = arguments::view(field, operand, shape, layout.get::<i32>(BATCH)?.into())?;
    match layout.get(ORDER)? {
        COLUMN_MAJOR => Ok(view),
        ROW_MAJOR => Ok(View { is_transposed: !view.is_transposed, ..view }),
        _ => Err(Declined::Unsupported),
    }
}

#[derive(Clone, Copy)]
struct Descriptor {
    getter: Option<AttributeGetter>,
    handle: Handle,
}

impl Descriptor {
    /// # Safety
    /// `handle` is null, or a descriptor of the getter's kind that outlives the result.
    unsafe fn new(getter: Option<AttributeGetter>, handle: Handle) -> Self {
        Self { getter: getter.filter(|_| !handle.is_null()), handle }
    }

    fn get<T: bytemuck::Pod>(self, name: i32) -> Result<T, Declined> {
        let (get, mut value) = (self.getter.ok_or(Declined::Unsupported)?, T::zeroed());
        // SAFETY: the descriptor is alive, and cuBLAS refuses a size that is not the attribute's.
        let status =
            unsafe { get(self.handle, name, (&raw mut value).cast(), size_of::<T>(), &mut 0) };
        require(status == SUCCESS).map(|()| value)
    }
}
