#!/bin/sh
# Runs `bramble ARGUMENT...` in its own place, so that signals reach it. With --check, it is the health check.
set -eu

# Below this the kernel may kill the program before it can say what the model needs.
least_megabytes=128

# Asks the way the container's own command listens. Variables and the config file reach the check by themselves.
check() {
  previous=
  while IFS= read -r word; do
    case $previous in
      --host | --port | --config) set -- "$@" "$previous" "$word" ;;
      *bramble | /entrypoint.sh) [ "$word" != worker ] || set -- "$@" --worker ;;
    esac
    case $word in --host=* | --port=* | --config=*) set -- "$@" "$word" ;; esac
    previous=$word
  done <<END
$(tr '\0' '\n' </proc/1/cmdline)
END
  exec bramble health "$@"
}

require_memory() {
  limit=$(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null || true)
  case $limit in '' | *[!0-9]*) return ;; esac
  [ $((limit / 1000000)) -lt $least_megabytes ] || return 0
  echo "bramble: error: the container's memory limit is $((limit / 1000000)) MB;" \
    "raise it to $least_megabytes MB plus this node's share of the model" >&2
  exit 1
}

# Containers that start together race for the file. A link is made whole or not at all, so all read one key.
use_shared_key() {
  if [ ! -e "$1" ]; then
    draft=$(mktemp "$1.XXXXXX")
    bramble keygen >"$draft"
    if ln "$draft" "$1" 2>/dev/null; then echo "Made a cluster key in $1" >&2; fi
    rm "$draft"
  fi
  export BRAMBLE_CLUSTER_KEY_FILE="$1"
}

# These are for Compose, but a whole .env brings them along, and the program would call them unknown.
unset BRAMBLE_IMAGE BRAMBLE_MODEL_FOLDER BRAMBLE_ROOT_MEMORY BRAMBLE_WORKER_MEMORY
if [ "${1:-}" = --check ]; then check; fi
require_memory
if [ -n "${SHARED_KEY_FILE:-}" ] && [ -z "${BRAMBLE_CLUSTER_KEY:-}${BRAMBLE_CLUSTER_KEY_FILE:-}" ]; then
  use_shared_key "$SHARED_KEY_FILE"
fi
exec bramble "$@"
