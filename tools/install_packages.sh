#!/bin/sh
# Installs the Debian or Ubuntu packages that the build and the tests need, if any are missing.
# Usage: install_packages.sh PYTHON [--cross] [OTHER_PACKAGE...]
# --cross adds a compiler for the other architecture, and an emulator to run what it makes.
set -eu
python=$1
shift
others=$*
if [ "${1:-}" = --cross ]; then
    shift
    case $(uname -m) in
    x86_64) others="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user $*" ;;
    *) others="gcc-x86-64-linux-gnu libc6-dev-amd64-cross qemu-user $*" ;;
    esac
fi

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

newest_llvm() {
    apt-cache search --names-only '^llvm-(1[4-9]|2[0-2])-dev$' | cut -d' ' -f1 | sort -V | tail -n 1
}

python_is_complete() {
    "$python" -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
}

wanted() {
    echo gcc g++ libc6-dev opencl-c-headers ocl-icd-opencl-dev pocl-opencl-icd oclgrind "$others"
    [ -n "${LLVM_CONFIG:-}" ] || newest_llvm
    python_is_complete 2>/dev/null || echo python3-dev python3-venv
}

missing() {
    for package in $(wanted); do
        status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) || :
        [ "$status" = installed ] || printf ' %s' "$package"
    done
}

if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so install a C compiler and LLVM 14 to 22 yourself."
# Without lists of packages, which a new container lacks, the newest LLVM is unknown.
elif [ -n "$(missing)" ] || [ -z "$(apt-get indextargets)" ]; then
    echo "Updating the lists of packages, to install what is missing."
    as_root apt-get update -qq
    packages=$(missing)
    if [ -n "$packages" ]; then
        echo "Installing$packages."
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends $packages >/dev/null
    fi
fi

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "halide_c needs Python 3.11 or newer. Name one, as in: make BASE_PYTHON=python3.12" >&2
    exit 1
}
