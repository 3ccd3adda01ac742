# Completion for bash, with bash-completion. `gsig help --complete` lists the candidates.
# shellcheck shell=bash

_gsig() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword
    _init_completion -n =: || return

    local lines word
    mapfile -t lines < <(printf '%s\0' "${words[@]:1:cword-1}" "$cur" |
        "${1/#\~/$HOME}" help --complete 2>/dev/null)
    # Readline replaces only $2, which starts after the last = or colon.
    local flag=${lines[0]-} fixed_prefix=${cur%"$2"}
    cur=${cur#"$flag"}
    for word in "${lines[@]:1}"; do
        word=${word%%$'\t'*}
        if [[ $word == :files ]]; then
            _filedir
        elif [[ $word == "$cur"* ]]; then
            COMPREPLY+=("$word")
        fi
    done
    COMPREPLY=("${COMPREPLY[@]/#/$flag}")
    COMPREPLY=("${COMPREPLY[@]#"$fixed_prefix"}")
    if [[ ${COMPREPLY[*]} == *: ]]; then
        compopt -o nospace
    fi
}

complete -F _gsig gsig
