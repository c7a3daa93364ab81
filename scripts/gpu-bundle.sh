#!/usr/bin/env bash
# Builds dist/tune.xz for scripts/gpu.sh. The binary assumes no particular x86-64 or Arm processor, and needs only a
# C library as new as this machine's. dist/readings has clang's readings of the project's C files, and of the files
# that are given as arguments, so that machine needs no libclang.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
scripts/install-deps.sh build
cargo build --release --locked
mkdir -p dist
xz --stdout target/release/tune >dist/tune.xz
rm -rf dist/readings
for source in kernels/*.c tests/steps/*.c tests/programs/*.c "$@"; do
  # A file that is refused has been read all the same.
  LOOPSMITH_READINGS=dist/readings target/release/tune inspect "$source" >/dev/null 2>&1 || [ $? -eq 2 ]
done
ls -lh dist/tune.xz
