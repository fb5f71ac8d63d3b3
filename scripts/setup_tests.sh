# shellcheck shell=bash
# Sourced by scripts/test and scripts/lint: the Python environment and the Arm cross-build.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

venv=$root/.venv
arm_build_dir=$build_dir-arm64
test_options=(-DBRAMBLE_TESTS=ON "-DBRAMBLE_WERROR=${BRAMBLE_WERROR:-OFF}")

is_arm_host() {
  [[ $(uname -m) == aarch64 ]]
}

set_up_tests() {
  prepare_to_build
  install_packages ccache curl doctest-dev iproute2 libsimde-dev python3-venv
  local pins=$root/tests/requirements.txt
  if ! cmp -s "$pins" "$venv/requirements.txt" || ! "$venv/bin/pytest" --version &>/dev/null; then
    say "Installing the Python packages of tests/requirements.txt in .venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --requirement "$pins"
    cp "$pins" "$venv/requirements.txt"
  fi
}

# Unpacks the arm64 libraries into a folder, with an apt state of its own: the host's packages stay as they are.
make_arm_sysroot() (
  sysroot=$1
  say "Unpacking the arm64 libraries into $sysroot"
  mkdir -p "$(dirname "$sysroot")"
  work=$(mktemp -d "$sysroot.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$work"/{lists/partial,archives/partial,root/usr/lib}
  touch "$work/status"
  cat >"$work/apt.conf" <<EOF
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "arm64"; Architectures { "arm64"; }; Install-Recommends "false"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir { State "$work"; State::status "$work/status"; Cache "$work"; };
Debug::NoLocking "true";
EOF
  apt-get -c "$work/apt.conf" -qq update || true
  apt-get -c "$work/apt.conf" -qq install --download-only libc6-dev doctest-dev "${libraries[@]%%|*}"

  ln -s usr/lib "$work/root/lib"
  for package in "$work"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$work/root"
  done
  # Absolute links would lead out to the host's files.
  find "$work/root" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfnr "$work/root$(readlink "$link")" "$link"
  done
  mv -T "$work/root" "$sysroot"
)

configure_arm() {
  install_packages g++-aarch64-linux-gnu
  local version sysroot
  version=$(cat /etc/os-release - <<<"${libraries[*]}" | sha256sum)
  sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/bramble-tests/arm64-${version:0:8}
  [[ -d $sysroot ]] || make_arm_sysroot "$sysroot"
  # CMake caches the libraries' paths, so a new sysroot needs a new folder. The tests follow the link too.
  if [[ $(readlink "$arm_build_dir/sysroot") != "$sysroot" ]]; then
    rm -rf "$arm_build_dir"
    mkdir -p "$arm_build_dir"
    ln -s "$sysroot" "$arm_build_dir/sysroot"
  fi
  configure "$arm_build_dir" --toolchain "$root/cmake/arm64_toolchain.cmake" \
    "-DCMAKE_SYSROOT=$sysroot" -DBRAMBLE_UNITY=ON "${test_options[@]}"
}
