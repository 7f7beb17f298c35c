use super::*;
use crate::launch::Plan as _;
use crate::ops::matmul::Operand;
use crate::ops::matmul::algorithms::{direct_f64, split_f16, split_tf32};

const A100: Hardware = Hardware::new((8, 0), 108);
const T4: Hardware = Hardware::new((7, 5), 40);
const ORDERED: Request = Request {
    kernel: None,
    ordered: true,
    block: None,
    scratch_limit: u64::MAX,
    micros_a_launch: 0,
};

fn dense(shape: [u64; 3]) -> Gemm {
    Gemm::dense(shape, [1 << 40, 2 << 40, 3 << 40])
}

fn pick(shape: [u64; 3], request: &Request, hardware: &Hardware) -> Plan {
    choose(&dense(shape), request, hardware).unwrap()
}

fn auto(shape: [u64; 3]) -> Plan {
    pick(shape, &Request::default(), &Hardware::H100)
}

/// Every combination of sizes from tiny to huge that a large GPU could hold.
fn shapes() -> impl Iterator<Item = [u64; 3]> {
    const SIZES: [u64; 13] =
        [1, 2, 17, 48, 64, 129, 300, 1000, 2049, 8192, 70_001, 1 << 22, (1 << 32) + 3];
    let all = SIZES.iter().flat_map(|&m| SIZES.iter().flat_map(move |&n| SIZES.map(|k| [m, n, k])));
    all.filter(|&[m, n, k]| {
        [(m, n), (m, k), (k, n)].iter().all(|&(x, y)| x.saturating_mul(y) < 1 << 34)
    })
}

#[test]
fn each_regime_gets_its_kernel() {
    for (shape, kernel) in [
        ([4096, 4096, 4096], "split-f16"),
        ([1024, 1024, 1024], "split-f16"),
        ([16384, 16384, 64], "split-f16"),
        ([7680, 1, 2560], "matrix-vector"),
        ([1, 7680, 2560], "matrix-vector"),
        ([4, 18555, 482], "matrix-vector"),
        ([8, 4096, 4096], "staged-f64"),
        ([256, 256, 256], "direct-f64"),
        ([64, 4096, 4096], "split-tf32"),
        ([256, 256, 524_288], "split-tf32"),
        ([812, 11069, 4], "short-k"),
    ] {
        assert_eq!(auto(shape).kernel(), kernel, "{shape:?}");
    }
}

#[test]
fn a_short_k_takes_the_tensor_cores_if_c_is_large() {
    assert_eq!(auto([17108, 4462, 36]).kernel(), "split-f16");
    let scores = choose(&batch_of(192, [512, 512, 64]), &Request::default(), &Hardware::H100);
    assert_eq!(scores.unwrap().kernel(), "split-tf32");
}

#[test]
fn only_a_card_with_fast_fp64_gets_it_unasked() {
    assert_eq!(auto([128, 128, 1024]).kernel(), "direct-f64");
    assert_eq!(auto([2954, 813, 66]).kernel(), "staged-f64");
    for (card, gpu) in [("H800", Hardware::H100), ("H20", Hardware::H100), ("A100", A100)] {
        for shape in [[128, 128, 1024], [2954, 813, 66]] {
            let plan = pick(shape, &Request::default(), &gpu.called(card));
            assert!(!plan.kernel().ends_with("f64"), "{shape:?} on {card}");
        }
    }
}

#[test]
fn a_k_too_long_to_count_goes_to_another_kernel() {
    let named = Request { kernel: Some(&direct_f64::ALGORITHM.rung), ..Request::default() };
    assert_ne!(pick([2, 2, 1 << 31], &named, &Hardware::H100).kernel(), "direct-f64");
}

#[test]
fn narrow_tensor_tiles_are_only_for_filling_the_gpu() {
    assert_eq!(auto([1024; 3]).settings(), "tiles of 128×64");
    for shape in [[2048; 3], [8192; 3], [16384, 16384, 64]] {
        assert_eq!(auto(shape).settings(), "tiles of 128×128", "{shape:?}");
    }
}

#[test]
fn small_shapes_take_one_launch() {
    for side in [1, 8, 33, 100, 256] {
        assert_eq!(auto([side; 3]).launches(0).len(), 1, "{side}");
    }
}

#[test]
fn a_price_on_launches_saves_some_but_not_on_large_products() {
    let priced = Request { micros_a_launch: 3, ..Request::default() };
    let mut saved = 0;
    for shape in shapes().filter(|shape| shape.iter().all(|&side| side < MAX_SIDE)) {
        let plans = [auto(shape), pick(shape, &priced, &Hardware::H100)];
        let [free, dear] = plans.each_ref().map(|plan| plan.launches(0).len() as u32);
        assert_eq!([free, dear], plans.map(|plan| plan.method.launch_count()), "{shape:?}");
        saved += free.checked_sub(dear).unwrap();
    }
    assert!(saved > 0);
    assert_eq!(pick([2048; 3], &priced, &Hardware::H100).kernel(), "split-f16");
}

#[test]
fn ordered_is_one_chain_with_no_scratch() {
    for (shape, hardware) in shapes().flat_map(|shape| [Hardware::H100, T4].map(|gpu| (shape, gpu)))
    {
        let choice = pick(shape, &ORDERED, &hardware);
        assert!(choice.algorithm.rung.is_ordered, "{shape:?}");
        assert_eq!(choice.scratch_bytes(), 0, "{shape:?}");
    }
}

#[test]
fn a_gpu_gets_only_kernels_that_it_can_run() {
    for (shape, hardware) in shapes().flat_map(|shape| [A100, T4].map(|gpu| (shape, gpu))) {
        assert!(
            pick(shape, &Request::default(), &hardware).algorithm.rung.needs.met_by(&hardware),
            "{shape:?}"
        );
    }
    let named = Request { kernel: Some(&split_f16::ALGORITHM.rung), ..Request::default() };
    let error = choose(&dense([8; 3]), &named, &A100).unwrap_err().to_string();
    assert!(error.contains("9.0") && error.contains("8.0"), "{error}");
}

#[test]
fn scratch_stays_within_its_bounds() {
    for shape in shapes() {
        let bound = 2.2 * dense(shape).input_bytes() as f64;
        assert!(auto(shape).scratch_bytes() as f64 <= bound, "{shape:?}");
    }
}

#[test]
fn only_a_product_that_would_gain_from_thirds_has_room_for_them() {
    let has_room = |shape| {
        let plan = auto(shape);
        assert_eq!(plan.algorithm.rung.name, "split-f16");
        plan.scratch_bytes() as f64 > 1.4 * dense(shape).input_bytes() as f64
    };
    assert!(has_room([4096; 3]) && has_room([8192, 8192, 256]));
    assert!(!has_room([256, 2048, 16384]));
}

#[test]
fn a_scratch_limit_is_kept_by_running_in_fp32() {
    for (shape, scratch_limit) in shapes().flat_map(|shape| [(shape, 0), (shape, 100_000)]) {
        for kernel in [None, Some(&split_f16::ALGORITHM.rung), Some(&split_tf32::ALGORITHM.rung)] {
            let request = Request { kernel, scratch_limit, ..Request::default() };
            assert!(
                pick(shape, &request, &Hardware::H100).scratch_bytes() <= scratch_limit,
                "{shape:?}"
            );
        }
    }
}

#[test]
fn a_plan_names_the_kernel_that_it_launches() {
    for (shape, gpu) in
        shapes().flat_map(|shape| [Hardware::H100, A100, T4].map(|gpu| (shape, gpu)))
    {
        let plan = pick(shape, &Request::default(), &gpu);
        let (launches, name) = (plan.launches(0), plan.kernel().replace('-', "_"));
        assert!(launches.iter().any(|launch| launch.entry.starts_with(&name)), "{shape:?}: {name}");
    }
}

#[test]
fn every_launch_fits_a_grid_and_names_a_shipped_entry() {
    let named = ALGORITHMS.iter().filter(|it| it.is_full_gemm).map(|it| Some(&it.rung));
    for kernel in named.chain([None]) {
        for shape in shapes() {
            for launch in
                pick(shape, &Request { kernel, ..Request::default() }, &Hardware::H100).launches(0)
            {
                let [x, y, z] = launch.grid;
                assert!(
                    (1..1 << 31).contains(&x) && (1..1 << 16).contains(&y) && z == 1,
                    "{shape:?}"
                );
                assert!(crate::ptx::for_launch(&launch).is_ok(), "{}", launch.entry);
            }
        }
    }
}

#[test]
fn with_nothing_to_multiply_c_is_only_scaled() {
    let entries = |gemm: Gemm| -> Vec<_> {
        let choice = choose(&gemm, &Request::default(), &Hardware::H100).unwrap();
        choice.launches(0).iter().map(|launch| launch.entry).collect()
    };
    assert_eq!(entries(dense([2, 3, 0])), ["finish"]);
    assert_eq!(entries(Gemm { alpha: 0.0, ..dense([2, 3, 4]) }), ["finish"]);
    assert!(entries(Gemm { beta: 1.0, ..dense([2, 3, 0]) }).is_empty());
    assert!(entries(dense([0, 3, 4])).is_empty());
}

fn batch_of(batch: u64, [m, n, k]: [u64; 3]) -> Gemm {
    let mut gemm = Gemm { batch, ..dense([m, n, k]) };
    (gemm.a.batch_stride, gemm.b.batch_stride, gemm.c.batch_stride) = (m * k, k * n, m * n);
    gemm
}

#[test]
fn a_batch_of_any_size_takes_a_few_launches_that_fit_a_grid() {
    for (shape, batch) in itertools::iproduct!(shapes(), [2, 1000, 70_000, 1 << 24]) {
        let gemm = batch_of(batch, shape);
        if gemm.input_bytes() > 1 << 36 || batch * shape[0] * shape[1] > MAX_OUTPUTS {
            continue;
        }
        let launches = choose(&gemm, &Request::default(), &Hardware::H100).unwrap().launches(0);
        let fits =
            |Launch { grid: [x, y, z], .. }: &Launch| *x < 1 << 31 && *y < 1 << 16 && *z == 1;
        assert!(launches.len() <= 5 && launches.iter().all(fits), "{batch} of {shape:?}");
    }
}

#[test]
fn a_batch_that_shares_an_input_is_one_product_where_its_rows_run_on() {
    let sizes = |gemm: Gemm| {
        let Gemm { batch, m, n, .. } = gemm.normalised();
        (batch, m, n)
    };
    let mut shares_b = batch_of(10, [3, 5, 7]);
    shares_b.b.batch_stride = 0;
    assert_eq!(sizes(shares_b), (1, 30, 5));
    shares_b.c.batch_stride += 1;
    assert_eq!(sizes(shares_b), (10, 3, 5));

    // One matrix times many vectors, unless a bias would then differ from row to row.
    let mut shares_a = batch_of(10, [3, 1, 7]);
    shares_a.a.batch_stride = 0;
    assert_eq!(sizes(shares_a), (1, 10, 3));
    shares_a.bias = Some(Operand::bias(4 << 40));
    assert_eq!(sizes(shares_a).0, 10);
}

#[test]
fn a_vector_gets_the_same_plan_as_a_row_and_as_a_column() {
    let mut column = batch_of(17_125, [2, 1, 1840]);
    column.a = Operand { transposed: true, stride: 2, ..column.a };
    let row = Gemm { b: Operand { transposed: true, stride: 1840, ..column.b }, ..column };
    for gemm in [column, row, column.transposed(), row.transposed()] {
        let plan = choose(&gemm, &Request::default(), &Hardware::H100).unwrap();
        assert_eq!(plan.kernel(), "matrix-vector", "{gemm:?}");
    }
}
