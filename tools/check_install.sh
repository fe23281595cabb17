#!/bin/sh
# Installs what `make wheel` built, and the latest commit, each into an empty environment away from
# the checkout, and runs the demo there. The wheels are also tried on glibc 2.28, with the oldest
# NumPy, and with PyTorch and JAX if FRAMEWORKS is set, for they take gigabytes.
# Usage: check_install.sh PYTHON DIST_FOLDER [CHECK...]
set -eu
python=$(realpath --no-symlinks "$(command -v "$1")")
dist=$(realpath "$2")
shift 2
checkout=$PWD
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -r examples/sharpen.py tests/run/test_foreign_arrays.py tests/saving "$folder"
cd "$folder"
export HALIDE_C_CACHE="$folder/cache" PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

wheel_for() { echo "$dist"/*_"$1".whl; }
wheel=$(wheel_for "$(uname -m)")

install_and_run() {
    "$python" -m venv --clear venv
    venv/bin/pip install "$@"
    venv/bin/python -m halide_c
    [ "$(venv/bin/pip freeze --exclude halide_c | cut -d= -f1)" = numpy ]
    venv/bin/pip install scikit-image pytest "$(venv/bin/pip freeze | grep ^numpy)"
    venv/bin/python sharpen.py
    venv/bin/pytest --fixtures | grep -q hl_target
    venv/bin/pytest -q test_foreign_arrays.py
}

check_wheel() {
    install_and_run "$wheel"
    if [ -n "${FRAMEWORKS:-}" ]; then
        venv/bin/pip install "${wheel}[torch]" jax
        mkdir -p tests docs/guide
        cp -r "$checkout/tests/pytorch" tests
        cp "$checkout/docs/guide/pytorch.md" docs/guide
        venv/bin/pytest -q -o markers=slow test_foreign_arrays.py tests/pytorch
    fi
}

# NumPy 1.24 has no wheels for Pythons after 3.11.
check_old_numpy() {
    oldest=$("$python" -c 'import sys; print("1.24" if sys.version_info < (3, 12) else "2.1")')
    install_and_run "$wheel" "numpy==$oldest.*"
}

# on_old_glibc MACHINE CONDA_PLATFORM COMMAND...: COMMAND starts a program with the glibc in `root`.
on_old_glibc() {
    machine=$1 platform=$2
    shift 2
    rm -rf old root packages
    micromamba create --quiet --yes --prefix "$folder/old" --platform "$platform" \
        --override-channels --channel conda-forge python=3.11 libstdcxx "sysroot_$platform=2.28"
    ln -s old/*/sysroot root
    "$python" -m pip install --target packages --python-version 3.11 --only-binary :all: \
        $(printf -- "--platform manylinux_2_%s_$machine " 17 27 28) \
        "$(wheel_for "$machine")" scikit-image pytest

    [ "$(stat --format %s "$(wheel_for "$machine")")" -lt 35000000 ]
    for name in llvm zstd zlib gcc-runtime; do
        [ -s packages/halide_c-*/licenses/licenses/$name.txt ]
    done
    # Without OpenCL's headers, the build would have left its driver out in silence.
    for file in _native.abi3.so _aot/shipped/runtime-opencl-x86_64.o \
        _aot/shipped/runtime-opencl-aarch64.o; do
        grep -q libOpenCL.so.1 "packages/halide_c/$file"
    done
    if readelf --dynamic packages/halide_c/*.so | grep -iE 'path|llvm|opencl'; then exit 1; fi

    set -- env PYTHONPATH=packages "$@" old/bin/python
    "$@" -c 'import os; assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"'
    "$@" -m halide_c
    "$@" sharpen.py
    "$@" -m pytest -q test_foreign_arrays.py saving -k 'foreign or version or pickle'
}

check_old_glibc() {
    on_old_glibc x86_64 linux-64 \
        root/lib64/ld-linux-x86-64.so.2 --inhibit-cache --library-path root/lib64:old/lib
}
check_aarch64() { on_old_glibc aarch64 linux-aarch64 qemu-aarch64 -L root; }
check_sdist() { install_and_run "$dist"/*.tar.gz; }
check_git() { install_and_run "git+file://$checkout"; }

for check in ${*:-wheel old_numpy old_glibc aarch64 sdist git}; do
    echo "Checking $check."
    "check_$check"
done
