# shellcheck shell=bash
# Sourced by scripts/test and scripts/lint: the Python environment and the Arm cross-build.

# shellcheck source=scripts/setup_packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup_packages.sh"

venv=$root/.venv
arm_build_dir=$build_dir-arm64
test_options=(-DBRAMBLE_TESTS=ON "-DBRAMBLE_WERROR=${BRAMBLE_WERROR:-OFF}")

is_arm_host() {
  [[ $(uname -m) == aarch64 ]]
}

set_up_tests() {
  prepare_to_build
  install_packages ccache curl doctest-dev groff-base iproute2 libsimde-dev python3-venv
  local pins=$root/tests/requirements.txt
  if ! cmp -s "$pins" "$venv/requirements.txt" || ! "$venv/bin/pytest" --version &>/dev/null; then
    say "Installing the Python packages of tests/requirements.txt in .venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --requirement "$pins"
    cp "$pins" "$venv/requirements.txt"
  fi
}

configure_arm() {
  install_packages g++-aarch64-linux-gnu
  local version sysroot
  version=$(cat /etc/os-release - <<<"${libraries[*]}" | sha256sum)
  sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/bramble-tests/arm64-${version:0:8}
  [[ -d $sysroot ]] || unpack_packages arm64 "$sysroot" libc6-dev doctest-dev "${libraries[@]%%|*}"
  # CMake caches the libraries' paths, so a new sysroot needs a new folder. The tests follow the link too.
  if [[ $(readlink "$arm_build_dir/sysroot") != "$sysroot" ]]; then
    rm -rf "$arm_build_dir"
    mkdir -p "$arm_build_dir"
    ln -s "$sysroot" "$arm_build_dir/sysroot"
  fi
  configure "$arm_build_dir" --toolchain "$root/cmake/arm64_toolchain.cmake" \
    "-DCMAKE_SYSROOT=$sysroot" -DBRAMBLE_UNITY=ON "${test_options[@]}"
}
