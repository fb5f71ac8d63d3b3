# shellcheck shell=bash
# Bash completion for bramble. It reads the program's own help, so it knows every command and flag.

_bramble() {
  local program=${1/#\~/$HOME} current=$2 previous=$3 command=${COMP_WORDS[1]} help words
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    words="$("$program" help 2>/dev/null | sed -n 's/^  \([a-z]\{1,\}\)  .*/\1/p') help --version"
  else
    [[ $command != -* ]] || command=serve
    help=$("$program" help "$command" 2>/dev/null) || return 0
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $previous == --* && $current != -* ]] || previous=--none
    case $help in
      *"  $previous FILE "* | *"  $previous MODEL "*) compopt -o default 2>/dev/null ;;
      *"  $previous DIR "*) compopt -o dirnames 2>/dev/null ;;
      *"  $previous "[[:upper:]]*) ;;
      *) words="$(sed -n 's/^ \{2,10\}\(--[a-z0-9-]*\).*/\1/p' <<<"$help") --help" ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _bramble bramble
