# For scripts that build in another way, and leave the checkout's own build as it is.

# enter_copy PYTHON NAME: brings build/copies/NAME up to date with the checkout, and goes there.
# What was built there before is kept. $python is then PYTHON's full path.
enter_copy() {
    python=$(realpath --no-symlinks "$(command -v "$1")")
    copy=build/copies/$2
    mkdir -p "$copy"
    find "$copy" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    git ls-files -z --cached --others --exclude-standard |
        xargs -0 cp --parents --preserve=mode,timestamps -t "$copy"
    cd "$copy" || exit
}
