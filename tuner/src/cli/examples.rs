//! What ends the `--help` of each command.

pub const SEARCH: &str = "\
Examples:
  tune kernel.c --size n=1024                      # search the automatic space for 60 s
  tune kernel.c --space space.yaml --budget 10m    # search your own space
  tune loops.c main.c -I include -- 2000           # take sizes and data from a run of the program
  tune kernel.c --size n=4096 --target cuda --check-only --trials 20   # needs no GPU
  tune kernel.c --size n=4096 --devices all --until 07:00";

pub const APPLY: &str = "\
Examples:
  tune apply kernel.c --recipe best.recipe.yaml -o tuned.c --header tuned.h
  tune apply kernel.c --random 7 --target cuda -o tuned.c    # writes tuned.cu too";

pub const SCRIPT: &str = "\
Examples:
  tune script tile.py -o tuned.c
  tune script tile.py --set TI=64 --recipe tile.yaml
  tune script                                      # a prompt";

pub const INSPECT: &str = "\
Examples:
  tune inspect kernel.c
  tune inspect solver.c --function relax -DN=100 --json";

pub const SPACE: &str = "\
Examples:
  tune space kernel.c --target cpu > space.yaml    # edit it, and pass it to --space";

pub const COUNT: &str = "\
Examples:
  tune count space.yaml --size n=1024";

pub const REPLAY: &str = "\
Examples:
  tune replay times.csv --strategy genetic --seed 1 --trials 100
  tune replay h100.csv --warm-start a100.csv --trials 30";

pub const EXPORT: &str = "\
Examples:
  tune export run.tune --format c -o tuned.c --header tuned.h
  tune export run.tune --format recipe --trial 17  # not the winner
  tune export run.tune --format csv > trials.csv";

pub const JOBS: &str = "\
Examples:
  tune jobs night.yaml --until 07:00
  tune jobs night.yaml --budget 8h --slurm 4 --sbatch '--gres=gpu:1'";

pub const REPORT: &str = "\
Examples:
  tune report run.tune
  tune report night.tune
  tune report before.tune after.tune -o both.html";

pub const STATUS: &str = "\
Examples:
  tune status run.tune";

pub const WORKER: &str = "\
Examples:
  tune kernel.c --size n=4096 --budget 1h --prepare --out run.tune
  tune worker run.tune                             # on each host";

pub const DOCTOR: &str = "\
Examples:
  tune doctor
  tune doctor --cc clang";

pub const SCHEMA: &str = "\
Examples:
  tune schema space > space.schema.json

An editor with a YAML language server then completes a space whose first line is:
  # yaml-language-server: $schema=space.schema.json";

pub const COMPLETIONS: &str = "\
Examples:
  tune completions bash > ~/.local/share/bash-completion/completions/tune
  tune completions fish > ~/.config/fish/completions/tune.fish
  tune completions zsh > ~/.zfunc/_tune            # with ~/.zfunc in fpath";
