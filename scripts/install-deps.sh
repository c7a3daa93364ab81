#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu, and does nothing if nothing is.
# Usage: scripts/install-deps.sh build|test|benchmark
set -euo pipefail
purpose=${1:-build}
cuda=$HOME/.cache/loopsmith/cuda
python=$HOME/.cache/loopsmith/python
export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH

# clang brings libclang, which reads the user's C.
packages=(gcc g++ clang libc6-dev make xz-utils autoconf automake libtool)
case $purpose in
  build) ;;
  test) packages+=(libomp-dev libc++-dev libc++abi-dev cmake python3-pip slurmctld slurmd slurm-client munge) ;;
  benchmark) packages+=(libopenblas-dev) ;;
  *) echo "usage: $0 build|test|benchmark" >&2 && exit 2 ;;
esac
command -v cargo >/dev/null || packages+=(curl ca-certificates)
[ "$purpose" != test ] || command -v chromium >/dev/null || packages+=(chromium)

missing=()
for package in "${packages[@]}"; do
  [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  as_root=()
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

# The distributions' own Rust is older than the 1.95 that this needs.
if ! command -v cargo >/dev/null; then
  curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
fi

# NVRTC and nvcc, from NVIDIA's wheels. `tune` looks for them in this folder.
if [ "$purpose" = test ] && [ ! -x "$cuda/nvidia/cu13/bin/nvcc" ]; then
  python3 -m pip install --quiet --upgrade --target "$cuda" \
    nvidia-cuda-{nvrtc,nvcc,runtime,crt,cccl}=='13.0.*' nvidia-nvvm=='13.0.*'
fi
# nvcc links against lib64, which the wheels call lib.
if [ "$purpose" = test ] && [ ! -e "$cuda/nvidia/cu13/lib64" ]; then
  ln -s lib "$cuda/nvidia/cu13/lib64"
fi

# The tests read exports with these. Of Kernel Tuner they need only the schemas.
if [ "$purpose" = test ] && [ ! -d "$python/kernel_tuner/schema" ]; then
  python3 -m pip install --quiet --upgrade --target "$python" numpy pyarrow jsonschema PyYAML
  python3 -m pip install --quiet --upgrade --target "$python" --no-deps kernel_tuner==1.5.0
fi
