#!/usr/bin/env bash
# Tests and measures Loopsmith on a machine with a GPU and the CUDA toolkit. It needs no Rust and no network, only this
# checkout with the folder dist that scripts/gpu-bundle.sh builds. It goes on after a failure.
#
# Usage: scripts/gpu.sh [PART...]    Each part ends within 8 minutes. Run directories and logs go to $OUT.
#   device    the watchdog, a bad address, and the recipes and programs of the tests, their exports included
#   exports   the exports of the programs in the folder $CASES, under compute-sanitizer
#   products  products in single, half and double precision, beside cuBLAS
#   memory    memory-bound kernels and a stencil, beside the copy bandwidth
#   torch     twelve kernels, beside PyTorch and torch.compile
#   families1, families2    five kernels each, in the automatic space and in its PPCG-style subset
#   ppcg      each line of the file $PROGRAMS, "FILE.c [MORE.c...] [FLAGS]", beside the output of the ppcg on PATH
# Each kernel is searched for $BUDGET, 30s by default.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
out=${OUT:-$PWD/gpu-results}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
export PATH=$work:${CUDA_HOME:-/usr/local/cuda}/bin:$PATH
export LOOPSMITH_READINGS=${LOOPSMITH_READINGS:-$PWD/dist/readings}
xz --decompress --stdout dist/tune.xz >"$work/tune" && chmod +x "$work/tune" || exit 1
PART_SECONDS=460
budget=${BUDGET:-30s}
touch "$work/passed" "$work/failed"
echo 'recipe: [plan: {stages: 3}]' >"$work/plan.yaml"

declare -A sizes=(
  [sgemm]="m=4096 n=4096 p=4096 lda=4096 ldb=4096 ldc=4096" [hgemm]="m=4096 n=4096 p=4096" [gemm]="m=4096 n=4096 p=4096"
  [atax]="m=8192 n=8192" [matvec]="m=16384 n=8192" [transpose]="m=8192 n=8192" [heat]="passes=32 n=4096"
  [chain]="n=4096" [lu]="n=3072" [convolution]="filters=128 depth=64 h=448 w=448" [paths]="n=4096"
  [blur]="h=8192 w=8192" [attention]="n=8192 d=64" [distances]="m=4096 n=4096 d=512" [nbody]="n=32768"
)

# check NAME COMMAND...: runs it within what is left of the part's time, and shows the end of its log if it fails.
check() {
  local name=$1 left=$((deadline - SECONDS))
  shift
  if [ "$left" -gt 0 ] && timeout --kill-after=5 "$left" bash -c '"$@"' check "$@" >"$out/$name.log" 2>&1; then
    echo "$name" >>"$work/passed"
    echo "ok      $name"
  else
    echo "$name" >>"$work/failed"
    echo "FAILED  $name: $*"$'\n'"$(tail -n 12 "$out/$name.log" | cut -c 1-400 | sed 's/^/        /')"
    return 1
  fi
}

# beside_others COMMAND...: starts it once a core is free. It is for what is not timed.
beside_others() {
  while [ "$(jobs -pr | wc -l)" -ge "$(nproc)" ]; do wait -n; done
  "$@" &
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

# same_numbers WANTED GOT: each line is a letter and numbers. After `d` and `f` they may differ by rounding.
same_numbers() {
  awk 'function size(x) { return x < 0 ? -x : x }
    NR == FNR { wanted[++lines] = $0; next }
    {
      if (split(wanted[++seen], own) != NF) bad = "line " seen " has another length"
      for (at = 2; at <= NF; at++) {
        slack = ($1 == "d" ? 1e-10 : $1 == "f" ? 1e-4 : 0) * (1 + size(own[at]))
        if (($at "") != (own[at] "") && (($at own[at]) ~ /n/ || size($at - own[at]) > slack)) bad = "line " seen " has " $at ", not " own[at]
      }
    }
    END { if (seen != lines) bad = seen " lines, not " lines; if (bad) print bad; exit bad != "" }' "$1" "$2"
}

# export_runs FILE.c OPTION...: the export takes its GPU path and prints what the original prints, and compute-sanitizer
# finds neither a bad access nor a race. The options choose the recipe.
export_runs() {
  local source=$1 own tool flags=(-O1 -w -fopenmp -DCHECK -iquote "$(dirname "$1")")
  shift
  own=$(mktemp -d -p "$work") &&
    cc "${flags[@]}" "$source" -o "$own/original" -lm && "$own/original" >"$own/wanted" &&
    tune apply "$source" "$@" --target cuda -o "$own/best.c" &&
    cc "${flags[@]}" '-DLOOPSMITH_TRACE(tuned)=((void)((tuned) && __builtin_puts("tuned")))' -c "$own/best.c" -o "$own/best.o" &&
    nvcc -arch=native -Xcompiler -fopenmp "$own/best.cu" "$own/best.o" -o "$own/exported" && "$own/exported" >"$own/got" &&
    grep -c -x tuned "$own/got" && same_numbers "$own/wanted" <(grep -v -x tuned "$own/got") || return
  for tool in memcheck racecheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 --log-file "$own/$tool" "$own/exported" >/dev/null ||
      { head -n 12 "$own/$tool" && return 1; }
  done
}

# exports FOLDER: each of its programs, under a planned recipe and a random one.
exports() {
  local source name
  for source in $(grep -L '^// refused' "$1"/*.c); do
    name=$(basename "$source" .c)
    beside_others check "$name-planned-export" export_runs "$source" --recipe "$work/plan.yaml"
    beside_others check "$name-random-export" export_runs "$source" --random 1
  done
}

device_entry_runs() {
  tune apply kernels/sgemm.c --recipe "$work/plan.yaml" --target cuda -o "$work/sgemm.c" &&
    nvcc -arch=native "$work/sgemm.cu" benchmarks/device_entry.cu -o "$work/entry" && "$work/entry"
}

# recipes_run FILE: each legal CUDA recipe in the comments of a test.
recipes_run() {
  local name
  name=$(basename "$1" .c)
  sed -n 's|^// cuda: \(.*\]\).*=> .*|\1|p; t; s|^// cuda: ||p' "$1" | while read -r recipe; do
    echo "recipe: $recipe" | tee "$work/$name.yaml"
    search "$name" "$1" --space "$work/$name.yaml" --check-only || exit 1
  done
}

# ppcg_seconds FILE.c [MORE.c...] [FLAGS]: the least kernel time of PPCG's output over some sizes.
ppcg_seconds() {
  local source=$1 stem flags=() sizes
  stem=$(basename "$1" .c)
  shift
  for word in "$@"; do [[ $word == -* ]] && flags+=("$word"); done
  for sizes in 32,32,32/16,32 64,64,16/16,16 32,32,16/8,32 16,64,16/4,64 128,128,8/16,16; do
    (cd "$work" && ppcg --target=cuda "${flags[@]}" "--sizes={kernel[i]->tile[${sizes%/*}]; kernel[i]->block[${sizes#*/}]}" "$source") &&
      nvcc -O2 -arch=native -x cu -include benchmarks/kernel_timer.h -I "$(dirname "$source")" "$work/$stem"_{host,kernel}.cu "$@" -o "$work/ppcg-$stem" &&
      CUDA_MODULE_LOADING=EAGER timeout 10 "$work/ppcg-$stem"
  done | awk '$1 == "kernel-seconds" && (!least || $2 < least) { least = $2 } END { print "seconds", least; exit !least }'
}

export -f search faults_cost_one_trial same_numbers export_runs device_entry_runs recipes_run ppcg_seconds
export out work

# tuned NAME ARGUMENTS...: searches, and leaves the winner's time in $seconds.
tuned() {
  local name=$1
  check "$name" search "$@" --budget "$budget"
  grep -E '^(trials|best|call|winner|note)' "$out/$name.log" | cut -c 1-400 | sed 's/^/        /'
  seconds=$(sed -n 's/^  "best_seconds": \([0-9.e-]*\),/\1/p' "$out/$name/summary.json" 2>/dev/null)
}

# space_of KERNEL: the automatic space at the kernel's size.
space_of() {
  echo "sizes: {${sizes[$1]//=/: }}" | sed 's/\([0-9]\) /\1, /g'
  grep '^inputs' "kernels/$1.yaml"
}

tuned_kernel() {
  space_of "$1" >"$work/$1.yaml"
  tuned "$1" "kernels/$1.c" --space "$work/$1.yaml"
}

# measure KERNEL AMOUNT UNIT PEER: tunes it, and prints AMOUNT a second beside the peer's rate.
measure() {
  tuned_kernel "$1"
  awk -v seconds="$seconds" -v amount="$2" -v unit="$3" -v peer="$4" '$1 == peer && seconds > 0 {
    printf "        %.0f %s, %.0f%% of %s (%.0f)\n", amount / seconds / 1e9, unit, amount / seconds / 1e7 / $2, peer, $2
  }' "$out/peers.log"
}

# ratio TABLE NAME THEIRS OURS: adds a row, and prints the geometric mean of the table so far.
ratio() {
  [ -n "$3" ] && [ -n "$4" ] && echo "$2 $3 $4" >>"$out/$1.table"
  awk '{ last = $2 / $3; sum += log(last) } END { if (NR) printf "        %s: %.2fx; geometric mean of %d: %.2fx\n", $1, last, NR, exp(sum / NR) }' "$out/$1.table"
}

family() {
  local own
  tuned_kernel "$1"
  own=$seconds
  cat search-spaces/ppcg-style.yaml >>"$work/$1.yaml"
  tuned "$1-ppcg-style" "kernels/$1.c" --space "$work/$1.yaml"
  ratio families "$1" "$seconds" "$own"
}

beside_torch() {
  local kernel form
  for kernel in "$@"; do
    # shellcheck disable=SC2086
    beside_others check "$kernel-torch" python3 benchmarks/gpu_torch.py "$kernel" ${sizes[$kernel]}
  done
  wait
  for kernel in "$@"; do
    tuned_kernel "$kernel"
    for form in torch torch.compile; do
      ratio "$form" "$kernel" "$(sed -n "s/^$form //p" "$out/$kernel-torch.log")" "$seconds"
    done
  done
}

peers() {
  check peers-build nvcc -O2 -arch=native benchmarks/gpu_peers.cu -lcublas -o "$work/peers"
  check peers "$work/peers" && sed 's/^/        /' "$out/peers.log"
}

tune doctor
nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
[ $# -gt 0 ] || set -- device products memory torch families1 families2
for part in "$@"; do
  echo "== $part"
  deadline=$((SECONDS + PART_SECONDS))
  case $part in
    device)
      check faults faults_cost_one_trial
      exports tests/programs
      beside_others check device-entry device_entry_runs
      for ty in hgemm sgemm gemm; do
        printf 'precision: tf32\n' | cat - "kernels/$ty.yaml" >"$work/$ty.yaml"
        beside_others check "$ty-tensor-cores" search "$ty-tensor-cores" "kernels/$ty.c" --space "$work/$ty.yaml" --check-only --trials 4
      done
      for source in tests/steps/*.c; do
        beside_others check "$(basename "$source" .c)" recipes_run "$source"
      done
      for source in tests/programs/*.c; do
        name=$(basename "$source" .c)
        beside_others check "$name" search "$name" "$source" --check-only --trials 6
      done
      wait
      ;;
    exports)
      exports "${CASES:?names a folder of programs}"
      wait
      ;;
    products)
      peers
      measure sgemm $((2 * 4096 ** 3)) GFLOP/s cublas-sgemm
      measure hgemm $((2 * 4096 ** 3)) GFLOP/s cublas-hgemm
      measure gemm $((2 * 4096 ** 3)) GFLOP/s cublas-dgemm
      ;;
    memory)
      peers
      measure atax $((2 * 8 * 8192 ** 2)) GB/s copy
      measure matvec $((4 * 16384 * 8192)) GB/s copy
      measure transpose $((3 * 4 * 8192 ** 2)) GB/s copy
      # The bytes that one sweep for each launch would move, so 200% is twice that limit.
      measure heat $((32 * 2 * 2 * 4 * 4096 ** 2)) GB/s copy
      ;;
    torch) beside_torch atax matvec transpose heat chain lu convolution paths blur attention distances nbody ;;
    families1) for kernel in chain atax heat lu convolution; do family $kernel; done ;;
    families2) for kernel in paths blur attention distances nbody; do family $kernel; done ;;
    ppcg)
      while read -r -a program; do
        name=$(basename "${program[0]}" .c)
        tuned "$name" "${program[@]}"
        check "$name-ppcg" ppcg_seconds "${program[@]}" &&
          ratio ppcg "$name" "$(sed -n 's/^seconds //p' "$out/$name-ppcg.log")" "$seconds"
      done <"${PROGRAMS:?names a file with a program on each line, by absolute paths}"
      ;;
    *) echo "there is no part $part" && echo "$part" >>"$work/failed" ;;
  esac
done
echo "$(wc -l <"$work/passed") passed, $(wc -l <"$work/failed") failed"
[ ! -s "$work/failed" ]
