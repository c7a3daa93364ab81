#!/usr/bin/env bash
# Tests and measures Loopsmith on a machine with a GPU and the CUDA toolkit. It needs no Rust and no network, only this
# checkout with the dist/tune.xz that scripts/gpu-bundle.sh builds. It goes on after a failure.
#
# Usage: scripts/gpu.sh [PART...]    Each part ends within 8 minutes. Run directories and logs go to $OUT.
#   device    the watchdog, a bad address, the test programs, and an export linked with nvcc
#   products  gemm, sgemm and a chain of products, beside cuBLAS
#   memory    atax and the heat stencil beside the copy bandwidth, then LU and a convolution
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
out=${OUT:-$PWD/gpu-results}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
export PATH=$work:${CUDA_HOME:-/usr/local/cuda}/bin:$PATH
xz --decompress --stdout dist/tune.xz >"$work/tune" && chmod +x "$work/tune" || exit 1
passed=0 failed=0
PART_SECONDS=460

# check NAME COMMAND...: runs it within what is left of the part's time, and shows the end of its log if it fails.
check() {
  local name=$1 left=$((deadline - SECONDS))
  shift
  if [ "$left" -gt 0 ] && timeout --kill-after=5 "$left" bash -c '"$@"' check "$@" >"$out/$name.log" 2>&1; then
    passed=$((passed + 1))
    echo "ok      $name"
  else
    failed=$((failed + 1))
    echo "FAILED  $name: $*"
    tail -n 12 "$out/$name.log" | cut -c 1-400 | sed 's/^/        /'
    return 1
  fi
}

# search NAME ARGUMENTS...: a run in which every candidate is correct, illegal or cut short by the watchdog.
search() {
  local run=$out/$1
  shift
  rm -rf "$run"
  tune "$@" --target cuda --out "$run" && ! grep -m 4 -E '"outcome":"(wrong|runtime|compile)"' "$run/journal.jsonl"
}

faults_cost_one_trial() {
  local run=$out/faults
  rm -rf "$run"
  tune kernels/gemm.c --space search-spaces/gemm-gpu.yaml --size m=300 --size n=200 --size p=100 --target cuda \
    --trials 5 --timeout 3s --inject hang,crash,wrong --out "$run"
  cat "$run/journal.jsonl"
  [ "$(grep -o '"outcome":"[a-z]*' "$run/journal.jsonl" | cut -d '"' -f 4 | xargs)" = "timeout runtime wrong correct correct" ]
}

# The export takes its GPU path, and prints what the original prints.
export_runs() {
  local source=tests/programs/integers.c
  cc -O1 "$source" -o "$work/original" && "$work/original" >"$work/wanted" &&
    tune apply "$source" --random 1 --target cuda -o "$work/best.c" &&
    cc -O2 -iquote tests/programs '-DLOOPSMITH_TRACE(tuned)=__builtin_puts(tuned ? "on the GPU" : "fallback")' -c "$work/best.c" -o "$work/best.o" &&
    nvcc -arch=native "$work/best.cu" "$work/best.o" -o "$work/exported" && "$work/exported" >"$work/got" &&
    grep -v -e 'on the GPU' -e fallback "$work/got" | diff - "$work/wanted" && grep -c 'on the GPU' "$work/got" && ! grep -m 1 fallback "$work/got"
}
export -f search faults_cost_one_trial export_runs
export out work

# measure KERNEL AMOUNT UNIT [PEER]: tunes it, and prints AMOUNT a second beside the peer's rate.
measure() {
  local kernel=$1 amount=$2 unit=$3 peer=${4:-}
  check "$kernel" search "$kernel" "kernels/$kernel.c" --space "search-spaces/$kernel-gpu.yaml" --budget 70s
  grep -E '^(trials|best|call|winner|note)' "$out/$kernel.log" | cut -c 1-300 | sed 's/^/        /'
  awk -v amount="$amount" -v unit="$unit" -v peer="$peer" '
    FILENAME ~ /peers/ && $1 == peer { rate = $2 }
    $1 == "\"best_seconds\":" && $2 + 0 > 0 {
      own = amount / $2 / 1e9
      printf "        %.0f %s", own, unit
      if (rate) printf ", %.0f%% of %s (%.0f)", 100 * own / rate, peer, rate
      print ""
    }' "$out/peers.log" "$out/$kernel/summary.json"
}

peers() {
  check peers-build nvcc -O2 -arch=native benchmarks/gpu_peers.cu -lcublas -o "$work/peers"
  check peers "$work/peers" && sed 's/^/        /' "$out/peers.log"
}

tune doctor
nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
[ $# -gt 0 ] || set -- device products memory
for part in "$@"; do
  echo "== $part"
  deadline=$((SECONDS + PART_SECONDS))
  case $part in
    device)
      check faults faults_cost_one_trial
      check export export_runs
      for source in tests/programs/*.c tests/steps/*.c; do
        name=$(basename "$source" .c)
        check "$name" search "$name" "$source" --check-only --trials 6
      done
      ;;
    products)
      peers
      measure gemm $((2 * 4096 ** 3)) GFLOP/s cublas-dgemm
      measure sgemm $((2 * 4096 ** 3)) GFLOP/s cublas-sgemm
      measure chain $((4 * 4096 ** 3)) GFLOP/s cublas-sgemm
      ;;
    memory)
      peers
      measure atax $((2 * 8 * 8192 ** 2)) GB/s copy
      measure heat $((10 * 2 * 2 * 4 * 8192 ** 2)) GB/s copy
      measure lu $((2 * 2048 ** 3 / 3)) GFLOP/s
      measure convolution $((2 * 128 * 64 * 9 * 224 ** 2)) GFLOP/s
      ;;
    *) echo "there is no part $part" && failed=$((failed + 1)) ;;
  esac
done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
