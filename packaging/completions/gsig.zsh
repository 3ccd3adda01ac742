#compdef gsig
# Completion for zsh. `gsig help --complete` lists the candidates.

local -a lines complete_words prefix_words expl
local line word ret=1
lines=("${(@f)$(printf '%s\0' "${(@Q)words[2,CURRENT-1]}" "$PREFIX" |
    ${(Q)~words[1]} help --complete 2>/dev/null)}")
compset -p ${#lines[1]}

for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*}
    # _describe splits a word from its description at a colon.
    line=${${line//:/\\:}/$'\t'/:}
    case $word in
    :files) _files && ret=0 ;;
    *:) prefix_words+=("$line") ;;
    *) complete_words+=("$line") ;;
    esac
done
_describe argument complete_words -- prefix_words -S '' && ret=0
return ret
