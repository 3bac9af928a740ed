# What scripts/fuzz and scripts/test-sanitized share.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

sanitized=$PWD/build/sanitize
seeds=$PWD/build/fuzz/seeds
export ASAN_SYMBOLIZER_PATH=/usr/bin/llvm-symbolizer UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1

# Builds the named targets of the preset "sanitize". The Hone in .venv, which makes the seeds, is built if it is missing.
build_sanitized() {
  apt_install clang-22 libclang-rt-22-dev lld llvm libgtest-dev libgmock-dev
  pip_install test
  [[ -x $venv/bin/hone ]] || install_hone OFF
  cmake --preset sanitize
  cmake --build "$sanitized" --target "$@"
}

make_seeds() {
  rm -rf "$seeds"
  python tests/fuzz/make_seeds.py "$seeds"
}

# Runs a target with libFuzzer's further arguments, in a folder of its own for the files that it writes.
run_fuzzer() {
  local folder=$PWD/build/fuzz/$1
  mkdir -p "$folder"/{faults,scratch}
  env -C "$folder/scratch" "$sanitized/tests/hone_fuzz" --target="$1" -artifact_prefix="$folder/faults/" \
    -max_len=33000 -timeout=25 -report_slow_units=25 -rss_limit_mb=3072 -malloc_limit_mb=2048 "${@:2}"
}
