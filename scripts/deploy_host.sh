#!/usr/bin/env bash
# deploy_host.sh ROUTE ROLE: the part of scripts/deploy that runs on each host, as root, beside the files it sent.
set -euo pipefail

route=$1 role=$2 other=root
[[ $role != root ]] || other=worker
sent=$(cd "$(dirname "$0")" && pwd)
project=/opt/bramble
patience=60 # seconds; a download may take far longer, and goes on without us

apt_install() {
  apt-get update -qq || true
  if ! DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 \
    -o Dpkg::Options::=--force-confold "$@" </dev/null >"$sent/apt.log" 2>&1; then
    tail -n 20 "$sent/apt.log" >&2
    exit 1
  fi
}

# merge_settings FILE: each NAME='VALUE' on stdin replaces that name's line. The file's other lines stay.
merge_settings() (
  umask 077
  touch "$1"
  while IFS= read -r line; do
    grep -v "^${line%%=*}=" "$1" >"$1.new" || true
    [[ $line == *"=''" ]] || printf '%s\n' "$line" >>"$1.new"
    mv "$1.new" "$1"
  done
)

compose() {
  local program=(docker compose)
  docker compose version &>/dev/null || program=(docker-compose)
  (cd "$project" && "${program[@]}" --project-name bramble "$@")
}

load_image() {
  if ! command -v docker >/dev/null; then
    echo "Installing Docker"
    apt_install docker.io docker-compose
    # Debian 13 only recommends the client.
    command -v docker >/dev/null || apt_install docker-cli
  fi
  docker tag "$(docker load --quiet --input "$sent/image.tar.gz" | sed -n '$s/^Loaded image[^:]*: //p')" localhost/bramble
}

# Each role has its own settings, which wait for its return.
change_role() {
  merge_settings "$project/.env" <<<"BRAMBLE_API_KEY=''"
  mv "$project/.env" "$project/$other.env"
  [[ ! -e $project/$role.env ]] || mv "$project/$role.env" "$project/.env"
  echo "This host is now a $role. Its settings as a $other are kept in $project/$other.env."
}

start_container() {
  load_image
  docker compose version &>/dev/null || command -v docker-compose >/dev/null || apt_install docker-compose
  # The other route would hold the ports.
  systemctl disable --quiet --now bramble-root bramble-worker 2>/dev/null || true
  if [[ -e $project/.env ]] && grep -qsx "  $other:" "$project/compose.yaml"; then change_role; fi
  install -D -m 644 "$sent/node.yaml" "$project/node.yaml"
  install -m 644 "$sent/$role.yaml" "$project/compose.yaml"
  {
    echo "BRAMBLE_CLUSTER_KEY='$(tr -d '\r' <"$sent/cluster.key")'"
    echo "BRAMBLE_API_KEY='$([[ $role != root ]] || tr -d '\r' <"$sent/api.key")'"
    cat "$sent/settings"
  } | merge_settings "$project/.env"
  compose up --detach --force-recreate --remove-orphans
  container=$(compose ps --all --quiet "$role")
  docker image prune --force --filter label=org.opencontainers.image.title=Bramble >/dev/null
}

start_service() {
  local default variables=/etc/bramble/$role.env
  apt_install --no-install-recommends --reinstall --allow-downgrades "$sent/bramble.deb"
  if [[ -e $project/compose.yaml ]]; then compose down || true; fi
  systemctl disable --quiet --now "bramble-$other"
  install -m 640 -g bramble "$sent"/*.key /etc/bramble
  {
    echo "BRAMBLE_CLUSTER_KEY_FILE='/etc/bramble/cluster.key'"
    if [[ $role == root ]]; then
      echo "BRAMBLE_API_KEY_FILE='/etc/bramble/api.key'"
      # Only the first time, so that the owner can change them.
      for default in "BRAMBLE_HOST='0.0.0.0'" "BRAMBLE_DISCOVER='true'"; do
        grep -Eqs "^(BRAMBLE_API_KEY_FILE|${default%%=*})=" "$variables" || echo "$default"
      done
    fi
    cat "$sent/settings"
  } >"$sent/variables"
  merge_settings "$variables" <"$sent/variables"
  systemctl enable --quiet "bramble-$role"
  systemctl reset-failed "bramble-$role" 2>/dev/null || true
  systemctl restart "bramble-$role"
}

# Prints ready, starting or failed.
state() {
  if [[ $route == docker ]]; then
    if [[ $(docker inspect --format '{{.State.Status}} {{.RestartCount}}' "$container") != 'running 0' ]]; then
      echo failed
      return
    fi
    docker exec "$container" /entrypoint.sh --check 2>/dev/null || echo starting
  elif [[ $(systemctl show --value --property SubState "bramble-$role") != running ]]; then
    echo failed
  else
    local check=(bramble health --config "/etc/bramble/$role.toml")
    [[ $role == root ]] || check+=(--worker)
    systemd-run --quiet --pipe --collect --property "EnvironmentFile=/etc/bramble/$role.env" "${check[@]}" \
      </dev/null 2>/dev/null || echo starting
  fi
}

last_lines() {
  if [[ $route == docker ]]; then
    docker logs --tail 3 "$container" 2>&1
  else
    journalctl --sync
    journalctl --quiet --no-pager --output cat --lines 3 "_SYSTEMD_UNIT=bramble-$role.service"
  fi
}

case $route in
  image) load_image; exit ;;
  docker) start_container ;;
  package) start_service ;;
esac

SECONDS=0
while now=$(state) && [[ $now == starting ]] && ((SECONDS < patience)); do sleep 1; done
case $now in
  ready) echo "The $role is ready." ;;
  starting) printf 'The %s is still starting. Its log ends:\n%s\n' "$role" "$(last_lines)" ;;
  *)
    printf 'The %s stopped. Its log ends:\n%s\n' "$role" "$(last_lines)" >&2
    exit 1
    ;;
esac
