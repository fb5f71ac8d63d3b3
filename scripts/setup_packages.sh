# shellcheck shell=bash
# Sourced by the scripts that cross-build or make packages.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# unpack_packages ARCH FOLDER PACKAGE...
# Fills a new folder with the packages and all that they need. It runs none of their code, and has an apt state of its
# own, so the host's packages stay as they are. Their control data go to var/lib/dpkg/status.d.
unpack_packages() (
  arch=$1 folder=$2
  shift 2
  say "Unpacking $arch libraries into $folder"
  mkdir -p "$(dirname "$folder")"
  work=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  records=$work/root/var/lib/dpkg/status.d
  mkdir -p "$work"/{lists/partial,archives/partial,root/usr/{bin,lib,lib64}} "$records"
  touch "$work/status"
  cat >"$work/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "$arch"; Architectures { "$arch"; }; Install-Recommends "false"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir { State "$work"; State::status "$work/status"; Cache "$work"; };
Debug::NoLocking "true";
END
  apt-get -c "$work/apt.conf" -qq update >&2 || true
  apt-get -c "$work/apt.conf" -qq install --download-only "$@" >&2

  ln -s usr/{bin,lib,lib64} "$work/root"
  for package in "$work"/archives/*.deb; do
    name=${package##*/} name=${name%%_*}
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$work/root"
    dpkg-deb --field "$package" >"$records/$name"
    dpkg-deb --info "$package" shlibs >"$records/$name.shlibs" 2>/dev/null || rm "$records/$name.shlibs"
  done
  # Absolute links would lead out to the host's files.
  find "$work/root" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfnr "$work/root$(readlink "$link")" "$link"
  done
  mv -T "$work/root" "$folder"
)

# choose_package_arch [ARCH]: sets $arch, $package_build_dir and, for a cross-build, $sysroot.
choose_package_arch() {
  have dpkg || die "building a package needs Debian. With Docker, scripts/image --package works anywhere."
  local native
  native=$(dpkg --print-architecture)
  arch=${1:-$native}
  package_build_dir=$build_dir-package-$arch
  sysroot=
  [[ $arch == amd64 || $arch == arm64 ]] || die "packages are for amd64 or arm64, not $arch."
  [[ $arch != "$native" ]] || return 0
  [[ $arch == arm64 ]] || die "only arm64 can be cross-built. Build for amd64 on an amd64 machine."
  sysroot=$package_build_dir/sysroot
}

prepare_to_package() {
  prepare_to_build
  install_packages dpkg-dev
  [[ -n $sysroot ]] || return 0
  install_packages g++-aarch64-linux-gnu qemu-user
  [[ -d $sysroot ]] || unpack_packages arm64 "$sysroot" libc6-dev "${libraries[@]%%|*}"
}

build_for_package() {
  local cross=()
  [[ -z $sysroot ]] || cross=(--toolchain "$root/cmake/arm64_toolchain.cmake" "-DCMAKE_SYSROOT=$sysroot")
  configure "$package_build_dir" "${cross[@]}" -DCMAKE_INSTALL_PREFIX=/usr \
    "-DCMAKE_CXX_FLAGS=-fstack-protector-strong -D_FORTIFY_SOURCE=2" \
    -DCMAKE_EXE_LINKER_FLAGS_RELEASE=-Wl,--as-needed,-z,relro,-z,now
  build "$package_build_dir" bramble
}
