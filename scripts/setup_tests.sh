# shellcheck shell=bash
# Sourced by the scripts that test and lint: the Python environment and the Arm cross-build.

# shellcheck source=scripts/setup_packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup_packages.sh"
# shellcheck source=scripts/stages.sh
source "$root/scripts/stages.sh"

venv=$root/.venv
# shellcheck disable=SC2034 # the scripts that source this use it
arm_build_dir=$build_dir-arm64

is_arm_host() {
  [[ $(uname -m) == aarch64 ]]
}

prepare_to_build_tests() {
  prepare_to_build ccache doctest-dev libsimde-dev
}

# set_up_tests [PACKAGE...]
# shellcheck disable=SC2120 # not every script has packages of its own
set_up_tests() {
  prepare_to_build_tests
  install_packages curl git groff-base iproute2 mesa-vulkan-drivers python3-venv vulkan-validationlayers "$@"
  local pins=$root/tests/requirements.txt
  if ! cmp -s "$pins" "$venv/requirements.txt" || ! "$venv/bin/pytest" --version &>/dev/null; then
    say "Installing the Python packages of tests/requirements.txt in .venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --requirement "$pins"
    cp "$pins" "$venv/requirements.txt"
  fi
}

# Installs the cross-compiler, and sets $sysroot to a folder of arm64 libraries.
prepare_for_arm() {
  install_packages g++-aarch64-linux-gnu
  local version
  version=$(cat /etc/os-release - <<<"${libraries[*]}" | sha256sum)
  sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/bramble-tests/arm64-${version:0:8}
  [[ -d $sysroot ]] || unpack_packages arm64 "$sysroot" libc6-dev doctest-dev "${libraries[@]%%|*}"
}

# configure_arm FOLDER [CMAKE OPTION...]
configure_arm() {
  local folder=$1 sysroot
  prepare_for_arm
  # CMake caches the libraries' paths, so a new sysroot needs a new folder. The tests follow the link too.
  if [[ $(readlink "$folder/sysroot") != "$sysroot" ]]; then
    rm -rf "$folder"
    mkdir -p "$folder"
    ln -s "$sysroot" "$folder/sysroot"
  fi
  configure "$folder" --toolchain "$root/cmake/arm64_toolchain.cmake" "-DCMAKE_SYSROOT=$sysroot" \
    -DBRAMBLE_TESTS=ON "${@:2}"
}
