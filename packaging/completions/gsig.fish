# Completion for fish. `gsig help --complete` lists the candidates.

function __gsig_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l lines (printf '%s\0' $words[2..] "$word" | $program help --complete 2>/dev/null)
    set -l flag "$lines[1]"
    set -l remainder (string sub -s (math (string length -- $flag) + 1) -- "$word")
    for line in $lines[2..]
        if test "$line" = :files
            # A command without registered completions gets fish's file name completion.
            set line (complete -C "__gsig_files $remainder")
        end
        string join \n -- $flag$line
    end
end

complete -c gsig -f -a '(__gsig_complete)'
