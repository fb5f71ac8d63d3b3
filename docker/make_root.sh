#!/usr/bin/env bash
# make_root.sh PACKAGE FOLDER: lays out the image's files, which are the program, its libraries and a small shell.
# With WITH_GPU=1 it adds Vulkan.
set -euo pipefail
# shellcheck source=scripts/setup_packages.sh
source "$(dirname "$0")/../scripts/setup_packages.sh"

package=$1 image=$2
mapfile -t needed < <(dpkg-deb --field "$package" Depends | grep -oE '\blib[^ ,]+')
# NVIDIA's driver comes from the host, and needs the last two.
[[ -z ${WITH_GPU:-} ]] || needed+=(libvulkan1 mesa-vulkan-drivers libegl1 libxext6)
# libedit reads the terminal descriptions of ncurses-base.
unpack_packages "$(dpkg-deb --field "$package" Architecture)" "$image" "${needed[@]}" busybox ncurses-base
dpkg-deb --fsys-tarfile "$package" | tar -x -C "$image" ./usr/bin/bramble ./usr/share/doc
install -m 755 "$root/docker/entrypoint.sh" "$image"

cd "$image"
for tool in cat df du env grep ln ls mkdir mktemp mv ps rm sh sleep tr; do
  ln -s busybox "usr/bin/$tool"
done
install -D -m 644 {/,}etc/ssl/certs/ca-certificates.crt
install -m 644 {/,}etc/os-release
install -d -m 1777 tmp
echo 'hosts: files dns' >etc/nsswitch.conf
printf '%s\n' root:x:0:0::/:/bin/sh bramble:x:10001:10001::/var/lib/bramble:/bin/sh >etc/passwd
printf '%s\n' root:x:0: bramble:x:10001: >etc/group

rm -rf usr/lib/*/gconv usr/share/{info,lintian,locale,man} var/lib/dpkg/status.d/*.shlibs
find usr/share/doc -type f ! -name '*copyright' -delete
