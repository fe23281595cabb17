#!/bin/sh
# Installs a source distribution into a new environment, and runs the demo away from the checkout.
# Usage: check_install.sh PYTHON
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$1" setup.py -q egg_info --egg-base "$folder" sdist --dist-dir "$folder"
"$1" -m venv "$folder/venv"
"$folder/venv/bin/pip" install --quiet --disable-pip-version-check "$folder"/*.tar.gz scikit-image
cp examples/sharpen.py "$folder"
cd "$folder"
venv/bin/python sharpen.py
