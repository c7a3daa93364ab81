#!/usr/bin/env bash
# Builds dist/tune.xz for scripts/gpu.sh. The binary assumes no particular x86-64 or Arm processor, and needs only a
# C library as new as this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
scripts/install-deps.sh build
cargo build --release --locked
mkdir -p dist
xz --stdout target/release/tune >dist/tune.xz
ls -lh dist/tune.xz
