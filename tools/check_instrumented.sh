#!/bin/sh
# Builds a copy of the checkout with instrumentation, and runs tests there.
# Usage: check_instrumented.sh PYTHON address|thread|coverage [PYTEST_ARGUMENT...]
set -eu
. tools/enter_copy.sh
enter_copy "$1" "$2"
kind=$2
shift 2

# Instrumentation leads GCC to warn of paths that cannot be taken, so warnings are not errors here.
build() {
    CI='' CFLAGS="$*" LDFLAGS="$*" "$python" setup.py -q build_ext --inplace --quick
}

# With the sanitizer's library loaded ahead of Python, in every process that the tests start.
# Reports go to files, since nobody may be reading a child's output.
sanitized_pytest() {
    library=$1
    shift
    rm -rf reports && mkdir reports
    status=0
    LD_PRELOAD="$(cc -print-file-name="$library") $(cc -print-file-name=libstdc++.so)" \
        PYTHONMALLOC=malloc "$python" -m pytest -q -n auto --dist worksteal \
        -m "not slow and not measures_memory" "$@" || status=$?
    "$python" tools/read_sanitizer_reports.py reports
    return $status
}

# A child can wait for ever on a lock that another thread held in the sanitizer's own allocator.
check_address() {
    build -fsanitize=address,undefined -fno-omit-frame-pointer
    export ASAN_OPTIONS="log_path=$PWD/reports/address:allocator_may_return_null=1"
    export LSAN_OPTIONS=exitcode=0 UBSAN_OPTIONS="log_path=$PWD/reports/undefined:print_stacktrace=1"
    sanitized_pytest libasan.so -k "not forked_while_threads" "$@"
}

# ThreadSanitizer cannot follow a fork. tests/runtime builds the runtime alone under it.
check_thread() {
    build -fsanitize=thread
    export TSAN_OPTIONS="log_path=$PWD/reports/thread:exitcode=0:ignore_noninstrumented_modules=1"
    [ $# -gt 0 ] || set -- tests/driver tests/run tests/data tests/requests tests/faults/test_load.py
    sanitized_pytest libtsan.so -k "not fork" "$@"
}

check_coverage() {
    build --coverage -fprofile-update=prefer-atomic
    find build -name '*.gcda' -delete
    "$python" -m pytest -q -n auto --dist worksteal "$@"
    "$python" -m gcovr --filter csrc/ --gcov-ignore-parse-errors all --txt coverage.txt \
        --print-summary --fail-under-line 90 build/quick
}

"check_$kind" "$@"
