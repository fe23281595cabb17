#!/bin/sh
# Installs what `make wheel` built, and the latest commit, each into an empty environment away from
# the checkout, and runs the demo there. The wheel is also tried with the oldest NumPy, and then
# with PyTorch and JAX if FRAMEWORKS is set, for they take gigabytes.
# Usage: check_install.sh PYTHON DIST_FOLDER [CHECK...]
set -eu
python=$(realpath --no-symlinks "$(command -v "$1")")
dist=$(realpath "$2")
shift 2
checkout=$PWD
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp examples/sharpen.py tests/run/test_foreign_arrays.py "$folder"
cd "$folder"
export HALIDE_C_CACHE="$folder/cache" PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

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
    [ "$(stat --format %s "$dist"/*.whl)" -lt 30000000 ]
    install_and_run "$dist"/*.whl
    if ldd venv/lib/*/site-packages/halide_c/*.so | grep -iE 'llvm|opencl'; then exit 1; fi
    if [ -n "${FRAMEWORKS:-}" ]; then
        venv/bin/pip install "$(echo "$dist"/*.whl)[torch]" jax
        mkdir tests docs
        cp -r "$checkout/tests/pytorch" tests
        cp "$checkout/docs/pytorch.md" docs
        venv/bin/pytest -q -o markers=slow test_foreign_arrays.py tests/pytorch
    fi
}

# NumPy 1.24 has no wheels for Pythons after 3.11.
check_old_numpy() {
    oldest=$("$python" -c 'import sys; print("1.24" if sys.version_info < (3, 12) else "2.1")')
    install_and_run "$dist"/*.whl "numpy==$oldest.*"
}

check_sdist() { install_and_run "$dist"/*.tar.gz; }
check_git() { install_and_run "git+file://$checkout"; }

for check in ${*:-wheel old_numpy sdist git}; do
    echo "Checking $check."
    "check_$check"
done
