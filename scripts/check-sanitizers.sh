#!/usr/bin/env bash
# Run the tests on a GCC build of the working tree with the address and undefined-behaviour
# sanitizers and Cython's bounds checks. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/sanitizers # kept, so that the next run compiles only what changed

[[ -d $work/env ]] || python3 -m venv "$work/env"
export PATH="$work/env/bin:$PATH"
pip install --quiet "pip>=23.1" meson-python ninja Cython scipy # older pips lack -C
CC=gcc CFLAGS=-fno-sanitize-recover=all pip install --quiet --no-build-isolation ".[test]" \
  -Cbuild-dir="$work/meson" -Csetup-args=-Db_sanitize=address,undefined \
  -Csetup-args=-Dbounds_checks=true -Csetup-args=-Doptimization=1 -Csetup-args=-Ddebug=true

# Python is not instrumented, so the runtime must be loaded first, and with it the C++ library
# whose exceptions it intercepts. Python also leaves memory to the system when it exits.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1

# --capture=sys lets a sanitizer's report out. A `noexcept` function can only print its IndexError.
pytest --capture=sys -W error::pytest.PytestUnraisableExceptionWarning -m "not resource" "$@"
