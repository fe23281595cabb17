#!/bin/sh
# Builds the source distribution, and from it a wheel for glibc 2.28, into dist.
# Usage: build_wheel.sh [x86_64 | aarch64]
#
# The compilers and glibc 2.28 are conda-forge's. LLVM is Debian 12's, the one that the tests run
# with. Both are unpacked once into build/wheel, and nothing is installed on the system.
set -eu
machine=${1:-x86_64}
case $(uname -m)-$machine in
x86_64-x86_64) architecture=amd64 emulator= ;;
x86_64-aarch64) architecture=arm64 emulator=qemu-aarch64 ;;
*) echo "Wheels are built on x86_64, for x86_64 or aarch64." >&2 && exit 1 ;;
esac
for program in micromamba mmdebstrap $emulator; do
    command -v "$program" >/dev/null || { echo "Building a wheel needs $program." >&2 && exit 1; }
done
folder=$PWD/build/wheel
tools=$folder/tools
debian=$folder/debian-$machine
mkdir -p "$folder" dist

if [ ! -e "$tools/is-ready" ]; then
    rm -rf "$tools"
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
        python=3.11 'pip>=25.1' gxx_impl_linux-64=14 gxx_impl_linux-aarch64=14 \
        sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28
    "$tools/bin/python" -m pip install --quiet --group wheel
    # The names by which setup.py finds a compiler for each machine's ahead-of-time runtime.
    ln -s x86_64-conda-linux-gnu-gcc "$tools/bin/x86_64-linux-gnu-gcc"
    ln -s aarch64-conda-linux-gnu-gcc "$tools/bin/aarch64-linux-gnu-gcc"
    # These would have the extension look for libraries in this folder, on every user's machine.
    rm "$tools"/lib/gcc/*/*/specs
    touch "$tools/is-ready"
fi

if [ ! -e "$debian/is-ready" ]; then
    rm -rf "$debian"
    if [ "$(id -u)" = 0 ]; then mode=root; else mode=chrootless; fi
    mmdebstrap --quiet --mode=$mode --variant=extract --architectures=$architecture \
        --include=llvm-22-dev,libzstd-dev,zlib1g-dev,opencl-c-headers bookworm "$debian"
    # OpenCL's headers, apart from those of Debian's glibc.
    mkdir "$debian/opencl" && mv "$debian/usr/include/CL" "$debian/opencl"
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "${emulator:+$emulator -L \"$debian\"}" \
        "$debian/usr/lib/llvm-22/bin/llvm-config" >"$debian/llvm-config"
    chmod +x "$debian/llvm-config"
    touch "$debian/is-ready"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
libraries=$debian/usr/lib/$machine-linux-gnu
export PATH="$tools/bin:$PATH" CC="$machine-linux-gnu-gcc" LDFLAGS=-s
export LLVM_CONFIG="$debian/llvm-config" CPATH="$debian/opencl"
export LLVM_LIBS="'$scratch/glibc.o' '$libraries/libzstd.a' '$libraries/libz.a' -l:libstdc++.a"
"$CC" -O2 -fPIC -c tools/newer_glibc.c -o "$scratch/glibc.o"
python -m build --outdir "$scratch" "-C--build-option=--plat-name=linux_$machine"
auditwheel repair --wheel-dir dist "$scratch"/*.whl
mv "$scratch"/*.tar.gz dist
