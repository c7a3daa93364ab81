#!/usr/bin/env bash
# Installs what is missing, builds target/release/tune, and tunes gemm on the CPU.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
scripts/install-deps.sh build
cargo build --release --locked
target/release/tune kernels/gemm.c --space search-spaces/gemm.yaml --target cpu --budget 40s
