#!/usr/bin/env bash
# Runs Warpline's GPU checks from this folder. A missing GPU is a failure.
#
#   ./run                  every part
#   ./run PART[=FILTER]... only these, in this order
#
#   tour      the tour
#   tests     the GPU tests whose names contain FILTER
#   memcheck  the same under compute-sanitizer, less those named `large` and one that it upsets
#   examples  the Rust and C examples
#   capi      the C libraries' tests, inside PyTorch
#   python    the Python package's tests whose names match FILTER, with PyTorch, CuPy and JAX
#   torch     the models and calls inside PyTorch whose names match the regular expression FILTER
#   attention the same for attention; its models need transformers
#   bench     the benchmarks whose names match the regular expression FILTER
#
# Logs and records go to $OUT (default ./out). A part is stopped after $LIMIT seconds (default 300).
set -uo pipefail
shopt -s nullglob

bundle=$(cd "$(dirname "$0")" && pwd)
OUT=$(realpath -m "${OUT:-$bundle/out}")
mkdir -p "$OUT" && cd "$bundle" || exit 1
export OUT WARPLINE_BUNDLE=$bundle WARPLINE_LIBRARY=$bundle/libwarpline.so
export PYTHONPATH=$bundle/python${PYTHONPATH:+:$PYTHONPATH} WARPLINE_COMMIT
WARPLINE_COMMIT=$(<commit)

tour() {
    ./warpline
}

# Calls the function in the third argument with each test program and the names of its GPU tests.
each_test_program() {
    local filter=$1 options=$2 runner=$3 program status=0 ran=0 names
    for program in tests/*; do
        # shellcheck disable=SC2086  # The options are several words.
        mapfile -t names < <("$program" gpu --ignored --list $options | sed -n 's/: test$//p' | grep -F -- "$filter")
        ((${#names[@]})) || continue
        ran=1
        "$runner" "$program" "${names[@]}" || status=1
    done
    ((ran)) || { echo "no GPU test matches '$filter'"; status=1; }
    return $status
}

in_one_process() {
    RUST_TEST_THREADS=${RUST_TEST_THREADS:-4} "$1" --ignored --exact "${@:2}"
}

# The sanitizer runs a process's kernels one at a time, so each test has a process. Those that
# measure the GPU's free memory take turns. Tests provoke driver errors on purpose.
under_sanitizer() {
    local processes=8
    [[ $1 == tests/gpu_memory-* ]] && processes=1
    printf '%s\n' "${@:2}" | PATH=$PATH:/usr/local/cuda/bin xargs -P $processes -n 1 \
        compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 "$1" --ignored --exact
}

tests() {
    each_test_program "$1" "" in_one_process
}

memcheck() {
    each_test_program "$1" "--skip large --skip capture_survives" under_sanitizer
}

examples() {
    local program source status=0
    ln -sf libwarpline.so libwarpline.so.0 || return
    for source in *.c; do
        cc "$source" -I. -L. -lwarpline -ldl -lm -Wl,-rpath,"$bundle" -o "examples/${source%.c}-c" || status=1
    done
    for program in examples/*; do
        echo "-- $program"
        "$program" || status=1
    done
    return $status
}

capi() {
    python3 test_torch.py ${1:+-k "$1"}
}

python() {
    WARPLINE_NEED_GPU=1 python3 -m pytest -p no:cacheprovider -q -rP --tb=short python/tests -k "$1"
}

torch() {
    python3 python/benchmark/run.py --only "$1" --json "$OUT/torch.json"
}

attention() {
    python3 python/benchmark/attention.py --only "$1" --json "$OUT/attention.json"
}

bench() {
    # cuBLAS comes with the toolkit, or else with PyTorch.
    local libraries=/usr/local/cuda/lib64 found=(/usr/local/cuda/lib64/libcublas.so*)
    ((${#found[@]})) || libraries=$(python3 -c 'import glob, site
print(":".join(d for s in site.getsitepackages() for d in glob.glob(s + "/nvidia/*/lib")))')
    # Criterion's own report is long, so it is shown only from the closing table on.
    LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries CRITERION_HOME=$bundle/criterion \
        WARPLINE_RECORD=$OUT/benchmarks.json \
        ./bench-gpu --bench ${1:+"$1"} 2>&1 | tee "$OUT/criterion.log" | sed -n '/^Results on \|^error: /,$p'
}

if [[ ${1:-} == --part ]]; then
    "$2" "$3"
    exit
fi

parts=(tour tests memcheck examples capi python torch attention bench)
(($#)) || set -- "${parts[@]}"
for request; do
    if [[ " ${parts[*]} " != *" ${request%%=*} "* ]]; then
        sed -n '2,/^set /s/^# \?//p' run >&2
        exit 2
    fi
done

python3 -W ignore -m tarfile --extract packed.tar.xz || exit 1
echo 1 >one.csv
if ! timeout 60 ./warpline add one.csv one.csv --device gpu >/dev/null; then
    echo "FAILED: this bundle needs a working GPU"
    exit 1
fi

failed=()
for request; do
    part=${request%%=*} filter=
    [[ $request == *=* ]] && filter=${request#*=}
    echo "== $request" | tee -a "$OUT/run.log"
    SECONDS=0
    timeout --kill-after=5 "${LIMIT:-300}" bash run --part "$part" "$filter" 2>&1 | tee -a "$OUT/run.log"
    status=$?
    ((status == 0)) || failed+=("$request")
    echo "== $request: exit status $status after $SECONDS s" | tee -a "$OUT/run.log"
done
if ((${#failed[@]})); then
    echo "FAILED: ${failed[*]}"
    exit 1
fi
echo "All parts passed."
