# A freshly flashed Pi, as far as a container can be one: systemd, SSH and a user with sudo.
ARG BASE
FROM ${BASE}
# The masked units would reach the real machine's kernel and consoles, or the network by themselves.
RUN echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/small \
 && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq dbus openssh-server sudo systemd-sysv \
 && rm -f /usr/sbin/policy-rc.d \
 && systemctl mask apt-daily.timer apt-daily-upgrade.timer console-getty.service fstrim.timer getty.target \
      kmod-static-nodes.service proc-sys-fs-binfmt_misc.automount systemd-binfmt.service systemd-logind.service \
      systemd-modules-load.service systemd-pstore.service systemd-random-seed.service systemd-sysctl.service \
 && useradd --create-home --shell /bin/bash pi && echo 'pi ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/pi
ENV container=docker
VOLUME /var/lib/docker
