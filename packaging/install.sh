#!/bin/bash
# Installs a build by the rules of cmake/install.cmake, or removes the installed files.
# Usage: install.sh install|uninstall DESTDIR PREFIX ZSH_COMPLETIONS [BUILD_DIRECTORY]
set -euo pipefail
umask 022

# Only bash expands the tilde in PREFIX=~/.local.
home=~
destdir=${2/#\~/$home}
prefix=$(realpath -ms "${3/#\~/$home}/")
zsh_completions=$(realpath -ms "${4/#\~/$home}")

if [[ $1 == install ]]; then
    cmake=$(sed -n 's/^CMAKE=//p' "$5/settings")
    DESTDIR=$destdir ZSH_COMPLETIONS=$zsh_completions "$cmake" --install "$5" --prefix "$prefix" >/dev/null
    # After sudo it would belong to root, and the user's next install could not write it.
    rm "$5/install_manifest.txt"
    exit
fi

root=$destdir$prefix
for page in man/*.1; do
    rm -f -- "$root/share/man/man1/${page#man/}"
done
rm -f -- "$root/bin/gsig" "$root/share/bash-completion/completions/gsig" \
    "$root/share/fish/vendor_completions.d/gsig.fish" "$destdir$zsh_completions/_gsig"
rm -f -- "$root/include/gsig.h" "$root"/lib/libgsig.{a,so,so.1} "$root/lib/pkgconfig/gsig.pc"
rm -rf -- "$root/share/doc/gsig" "$root/lib/cmake/gsig"
