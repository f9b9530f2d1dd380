# Completion of inquest's options and, after -c, of its commands. Both lists come from the program.
# shellcheck shell=bash

_inquest() {
    local program=$1 word=$2 previous=$3
    case $previous in
    --engine)
        mapfile -t COMPREPLY < <(compgen -W 'auto cpu gpu twin' -- "$word")
        ;;
    --object-model)
        mapfile -t COMPREPLY < <(compgen -W 'compressed uncompressed compact 32bit' -- "$word")
        ;;
    --jobs | --max-memory)
        compopt +o default
        ;;
    --sysroot | --jdk | --cache-dir)
        compopt +o default -o dirnames
        ;;
    -c | --help)
        compopt +o default
        # Outside quotes, the shell would take a bare ! for its own history.
        local mark='\!' name=${word#\\} line=${COMP_LINE:0:COMP_POINT}
        [[ ${line%"$word"} == *"'" ]] && mark='!'
        [[ $previous == --help ]] && mark=''
        # Between double quotes it does so too, and there the backslash would stay.
        [[ $mark && ${line%"$word"} == *'"' ]] && return
        mapfile -t COMPREPLY < <(compgen -P "$mark" -W \
            "$("$program" --help all | sed -n 's/^  !\([a-z0-9]*\).*/\1/p')" -- "${name#!}")
        ;;
    *)
        if [[ $word == -* ]]; then
            mapfile -t COMPREPLY < <(compgen -W \
                "$("$program" --help | sed -n 's/^  \(-[a-z-]*\).*/\1/p')" -- "$word")
        fi
        ;;
    esac
}

complete -o default -F _inquest inquest
