//! `hipblasGemmStridedBatchedEx`, with either generation of enums. Matrices are column-major.

use std::ffi::c_int;

use super::{EXECUTION_FAILED, INVALID_ENUM, INVALID_VALUE, NOT_SUPPORTED};
use crate::Flaw;
use crate::libraries::numbers::{Format, Numbers, dot};
use crate::libraries::{In, Status, call, rocblas};
use crate::world::{Handle, Outcome, Refusal, Work, World, require};

const GEMM_DEFAULT: c_int = 160;

/// How an entry point numbers its types. Sums in anything but floats are not modelled.
struct Enums {
    half: c_int,
    bfloat16: c_int,
    single: c_int,
    compute_in_single: c_int,
}

/// `hipblasDatatype_t`.
const OLD: Enums = Enums { half: 150, bfloat16: 168, single: 151, compute_in_single: 151 };
/// `hipDataType` and `hipblasComputeType_t`.
const NEW: Enums = Enums { half: 2, bfloat16: 14, single: 0, compute_in_single: 2 };

/// The arguments that describe A, B or C.
#[derive(Clone, Copy)]
struct Operand {
    operation: c_int,
    address: usize,
    kind: c_int,
    leading: c_int,
    stride: i64,
}

struct Gemm {
    operands: [Operand; 3],
    /// m, n, k and the batch count.
    sizes: [c_int; 4],
    scales: [In<f32>; 2],
    compute: c_int,
    algorithm: c_int,
}

macro_rules! entry_point {
    ($name:ident, $enums:expr) => {
        #[unsafe(no_mangle)]
        pub(crate) extern "C" fn $name(
            handle: Handle,
            a_operation: c_int,
            b_operation: c_int,
            m: c_int,
            n: c_int,
            k: c_int,
            alpha: In<f32>,
            a: usize,
            a_kind: c_int,
            a_leading: c_int,
            a_stride: i64,
            b: usize,
            b_kind: c_int,
            b_leading: c_int,
            b_stride: i64,
            beta: In<f32>,
            c: usize,
            c_kind: c_int,
            c_leading: c_int,
            c_stride: i64,
            count: c_int,
            compute: c_int,
            algorithm: c_int,
        ) -> Status {
            let operand = |operation, address, kind, leading, stride| Operand {
                operation,
                address,
                kind,
                leading,
                stride,
            };
            let operands = [
                operand(a_operation, a, a_kind, a_leading, a_stride),
                operand(b_operation, b, b_kind, b_leading, b_stride),
                operand(AS_IT_IS, c, c_kind, c_leading, c_stride),
            ];
            let (sizes, scales) = ([m, n, k, count], [alpha, beta]);
            let gemm = Gemm { operands, sizes, scales, compute, algorithm };
            call("hipblasGemmStridedBatchedEx", |world| gemm.submit(world, handle, &$enums))
        }
    };
}

entry_point!(stand_in_gemm_with_old_enums, OLD);
entry_point!(stand_in_gemm_with_new_enums, NEW);

/// `hipblasOperation_t`. The next two transpose.
const AS_IT_IS: c_int = 111;

/// Some of rocBLAS's kernels silently leave out the columns beyond these.
const MAX_COLUMNS: usize = 1 << 19;

impl Gemm {
    fn submit(&self, world: &mut World, handle: Handle, enums: &Enums) -> Outcome {
        let context = world.blas.get(handle)?;
        let (stream, workspace) = (context.stream, context.workspace);
        let card = world.card_of(stream).map_err(|why| why.reported_as(EXECUTION_FAILED))?;
        require!(self.algorithm == GEMM_DEFAULT, INVALID_ENUM, "the algorithm is unknown");
        let formats = self.formats(enums)?;
        require!(
            self.sizes.iter().all(|&size| size > 0),
            INVALID_VALUE,
            "the sizes are {:?}",
            self.sizes
        );
        let [m, n, k, count] = self.sizes.map(|size| size as usize);
        let [alpha, beta] = self.scales.map(|scale| scale.value(INVALID_VALUE));
        let (alpha, beta) = (alpha?, beta?);

        let locate = |index: usize, shape| {
            self.operands[index].locate(world, card, formats[index], shape, count)
        };
        let (a, b, c) = (locate(0, [m, k])?, locate(1, [k, n])?, locate(2, [m, n])?);
        rocblas::load_kernels_or_abort(world, "hipblas", card);
        // It keeps the kernels of the first card that it is used on.
        let own = world.card(card).architecture.clone();
        let first = world.blas_architecture.get_or_insert(own.clone());
        require!(*first == own, EXECUTION_FAILED, "its kernels are for {first}, and not {own}");
        let error = f32::from(world.card(card).flaw == Some(Flaw::MiscountsInBlas));
        let multiply = move || {
            for batch in 0..count {
                let rows = Vec::from_iter((0..m * k).map(|at| a.get(batch, at / k, at % k)));
                for j in 0..n.min(MAX_COLUMNS) {
                    let column = Vec::from_iter((0..k).map(|depth| b.get(batch, depth, j)));
                    for (i, row) in rows.chunks(k).enumerate() {
                        let before = if beta == 0.0 { 0.0 } else { beta * c.get(batch, i, j) };
                        c.numbers
                            .set(c.index(batch, i, j), alpha * dot(row, &column) + before + error);
                    }
                }
            }
        };
        let claims =
            [a, b, c].iter().map(|matrices| matrices.numbers.claim).chain(workspace).collect();
        let queued = world.submit(stream, Work::new("hipBLAS", claims, multiply));
        queued.map_err(|why| why.reported_as(EXECUTION_FAILED))
    }

    fn formats(&self, enums: &Enums) -> Outcome<[Format; 3]> {
        use Format::{Bfloat16, Half, Single};
        let kinds = self.operands.map(|operand| operand.kind);
        let number = |format| match format {
            Half => enums.half,
            Bfloat16 => enums.bfloat16,
            Single => enums.single,
        };
        let mut supported = [
            [Half; 3],
            [Half, Half, Single],
            [Bfloat16; 3],
            [Bfloat16, Bfloat16, Single],
            [Single; 3],
        ]
        .into_iter();
        let found = supported.find(|formats| formats.map(number) == kinds);
        found.filter(|_| self.compute == enums.compute_in_single).ok_or_else(|| {
            let why = format!("types {kinds:?} with compute type {} are unsupported", self.compute);
            Refusal::misuse(NOT_SUPPORTED, why)
        })
    }
}

/// An operand of every GEMM in the batch, after its operation.
#[derive(Clone, Copy)]
struct Matrices {
    numbers: Numbers,
    /// From one GEMM, row and column to the next.
    strides: [usize; 3],
}

impl Operand {
    fn locate(
        self,
        world: &World,
        card: usize,
        format: Format,
        [rows, columns]: [usize; 2],
        count: usize,
    ) -> Outcome<Matrices> {
        let Self { operation, address, leading, stride, .. } = self;
        require!(
            (AS_IT_IS..AS_IT_IS + 3).contains(&operation),
            INVALID_ENUM,
            "operation {operation} is unknown"
        );
        let adjacent = if operation == AS_IT_IS { rows } else { columns };
        require!(
            leading >= adjacent as c_int,
            INVALID_VALUE,
            "leading dimension {leading} is below {adjacent}"
        );
        require!(stride >= 0, NOT_SUPPORTED, "a negative stride is not modelled");
        let (leading, stride) = (leading as usize, stride as usize);
        let strides =
            if operation == AS_IT_IS { [stride, 1, leading] } else { [stride, leading, 1] };
        let last = (count - 1) * strides[0] + (rows - 1) * strides[1] + (columns - 1) * strides[2];
        let numbers = Numbers::on_card(world, card, (address, last + 1, format), INVALID_VALUE)?;
        Ok(Matrices { numbers, strides })
    }
}

impl Matrices {
    fn index(&self, batch: usize, row: usize, column: usize) -> usize {
        batch * self.strides[0] + row * self.strides[1] + column * self.strides[2]
    }

    fn get(&self, batch: usize, row: usize, column: usize) -> f32 {
        self.numbers.get(self.index(batch, row, column))
    }
}
