# shellcheck shell=bash
# Runs a script's work in timed stages. One failure does not hide the next.

stage_lines=()
failed_stages=0

# record_stage NAME SECONDS STATUS
record_stage() {
  local outcome=passed
  (($3 == 0)) || { outcome=FAILED && ((++failed_stages)); }
  stage_lines+=("$(printf '%3d min %02d s  %s  %s' $(($2 / 60)) $(($2 % 60)) $outcome "$1")")
  say "${stage_lines[-1]}"
}

# stage NAME COMMAND...
stage() {
  local began=$SECONDS status
  say "$1"
  # Before ||, the command would go on after an error of its own.
  set +e
  (
    set -e
    "${@:2}"
  )
  status=$?
  set -e
  record_stage "$1" $((SECONDS - began)) $status
}

# The same, for a stage without which no other can run.
first_stage() {
  stage "$@"
  ((failed_stages == 0)) || end_stages
}

# Prints every stage's time, and fails if any stage did.
end_stages() {
  say "In $((SECONDS / 60)) min $((SECONDS % 60)) s:"
  printf '%s\n' "${stage_lines[@]}" >&2
  ((failed_stages == 0)) || die "$failed_stages of these stages failed."
}
