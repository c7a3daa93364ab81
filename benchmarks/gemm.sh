#!/usr/bin/env bash
# Tunes gemm for 40 s, then times the export beside OpenBLAS on the same threads: at the tuned size and at others.
# Usage: benchmarks/gemm.sh [RUN_DIRECTORY]    With a directory, times the export of that finished run.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$(nproc)}
export OPENBLAS_NUM_THREADS=$OMP_NUM_THREADS
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # OpenBLAS picks its own best kernel.

"$root/scripts/install-deps.sh" benchmark
run=${1:-$scratch/run}
if [ $# -eq 0 ]; then
  cargo_home=${CARGO_HOME:-$HOME/.cargo}
  (cd "$root" && PATH=$cargo_home/bin:$PATH cargo build --release --locked --quiet)
  "$root/target/release/tune" "$root/kernels/gemm.c" --space "$root/search-spaces/gemm.yaml" --target cpu --budget 40s --out "$run"
fi
cc -O2 -ftree-vectorize -march=native -fopenmp -fno-math-errno -ffp-contract=fast \
  "$run/best.c" "$root/benchmarks/gemm_beside_openblas.c" -o "$scratch/compare" -lopenblas -lm
for shape in "1003 1009 997" "250 250 250" "2048 2048 2048"; do
  # shellcheck disable=SC2086
  "$scratch/compare" $shape
done
