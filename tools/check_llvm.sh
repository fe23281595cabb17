#!/bin/sh
# Builds a copy of the checkout with another LLVM, and runs the back end's tests and the fuzzer there.
# Usage: check_llvm.sh PYTHON VERSION
set -eu
python=$(realpath --no-symlinks "$(command -v "$1")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$folder"
cd "$folder"
LLVM_CONFIG="llvm-config-$2" CFLAGS="-O0 -g0" "$python" setup.py -q build_ext --inplace --quick
"$python" -m pytest -q -n auto tests/cpu
"$python" -m fuzz --targets host --cases 60
