# shellcheck shell=bash
# Sourced by the other scripts: installs packages and runs builds. Progress goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${BRAMBLE_BUILD_DIR:-build}
[[ $build_dir == /* ]] || build_dir=$root/$build_dir

# What cmake/dependencies.cmake looks for. Of "a|b", either will do, and a is the one to install.
libraries=(
  libasio-dev libcli11-dev libcpp-httplib-dev 'libcurl4-openssl-dev|libcurl4-gnutls-dev' libedit-dev libfmt-dev
  libpcre2-dev libspdlog-dev libssl-dev libtomlplusplus-dev libutf8proc-dev libvulkan-dev libxxhash-dev
  nlohmann-json3-dev
)
# What cmake/web.cmake embeds. None of them needs Node.js.
page_libraries=(fonts-katex libjs-highlight.js libjs-katex libjs-marked node-dompurify)

# CMake reads these on a folder's first configuration only, so one that was set up by hand keeps working.
export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
# With paths relative to the checkout, a clone in another folder finds the same objects in ccache.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
# Otherwise ccache runs the preprocessor too, which adds a second or more to each unit.
export CCACHE_DEPEND=1
# Without this, ccache stores nothing that uses a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime

say() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Prints the comment at the top of the script, and exits.
usage() {
  sed -n '2,/^set /s/^# \{0,1\}//p' "$0"
  [[ $* == --help || $* == -h ]] && exit 0
  exit 2
}

have() {
  command -v "$1" >/dev/null
}

is_installed() {
  local names
  IFS='|' read -ra names <<<"$1"
  [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' "${names[@]}" 2>/dev/null) == *[ih]'i '* ]]
}

install_packages() {
  if ! have apt-get; then
    say "This system has no apt-get. It needs its own equivalents of: ${*%%|*}"
    return
  fi
  local package missing=() as_root=()
  for package; do
    is_installed "$package" || missing+=("${package%%|*}")
  done
  ((${#missing[@]})) || return 0

  say "Installing ${missing[*]}"
  if [[ $(id -u) != 0 ]]; then
    have sudo || die "installing needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq </dev/null >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" </dev/null >&2 ||
    die "could not install ${missing[*]}. Bramble needs Debian 12, or a later or derived system."
}

# prepare_to_build [PACKAGE...]
# shellcheck disable=SC2120 # not every script has packages of its own
prepare_to_build() {
  [[ $(getconf LONG_BIT) == 64 ]] ||
    die "Bramble needs a 64-bit system, and this one is 32-bit." \
      "On a Raspberry Pi, install the 64-bit Raspberry Pi OS."
  install_packages g++ glslc cmake ninja-build pkgconf ca-certificates "${libraries[@]}" "${page_libraries[@]}" "$@"
}

free_gibibytes() {
  local free_kib limit
  free_kib=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit / 1024 < free_kib)); then
    free_kib=$((limit / 1024))
  fi
  echo $((free_kib / 1024 / 1024))
}

# One compiler per core, as long as each gets 1 GiB: a Raspberry Pi that starts to swap never finishes.
job_count() {
  local jobs cores
  jobs=$(free_gibibytes)
  cores=$(nproc)
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1 options=()
  shift
  # A change to any of these compiles everything again, so a folder keeps what it began with.
  if [[ ! -f $folder/CMakeCache.txt ]]; then
    if have ccache; then options+=("-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}"); fi
    (($(free_gibibytes) >= 1)) || options+=(-DBRAMBLE_UNITY=OFF)
  fi
  [[ -z ${BRAMBLE_WERROR:-} ]] || options+=("-DBRAMBLE_WERROR=$BRAMBLE_WERROR")
  cmake -S "$root" -B "$folder" --no-warn-unused-cli "${options[@]}" "$@" >/dev/null
}

# build FOLDER TARGET...
build() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" --target "$@" >&2
}
