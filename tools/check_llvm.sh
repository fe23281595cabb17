#!/bin/sh
# Builds a copy of the checkout with another LLVM, and runs the back end's tests and the fuzzer there.
# Usage: check_llvm.sh PYTHON VERSION
set -eu
. tools/enter_copy.sh
enter_copy "$1" "llvm-$2"
LLVM_CONFIG="llvm-config-$2" CFLAGS="-O0 -g0" "$python" setup.py -q build_ext --inplace --quick
"$python" -m pytest -q -n auto tests/cpu
"$python" -m fuzz --targets host --cases 60
