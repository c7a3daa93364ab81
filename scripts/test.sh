#!/usr/bin/env bash
# Installs what is missing, NVRTC and nvcc included, and runs all tests. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
scripts/install-deps.sh test
cargo test --workspace --locked "$@"
