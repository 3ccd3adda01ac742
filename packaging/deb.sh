#!/bin/bash
# Packs the command and the library as a Debian package in BUILD.
# Usage: deb.sh BUILD VERSION MAINTAINER
set -euo pipefail
shopt -s inherit_errexit
umask 022

build=$(realpath "$1") version=$2 maintainer=$3
font=$(sed -n 's/^#define FONT_PATH "\(.*\)"/\1/p' "$build/include/build_config.h")
work_directory=$build/deb
root=$work_directory/debian/gsig
multiarch_directory=/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
doc_directory=$root/usr/share/doc/gsig
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date -u +%s -d \
    "$(sed -n 's/.* GSIG_RELEASE_DATE "\(.*\)"/\1/p' core/base/version.h)")}
export SOURCE_DATE_EPOCH

# Prints the packages that contain the given paths or patterns, as NAME or NAME:ARCHITECTURE.
find_owning_packages() {
    dpkg-query --search "$@" | sed 's/: .*//' | sort -u
}

# Prints the packages whose files are embedded in the binary. NVIDIA's runtime and GCC's need not
# come from a package; packaging/copyright covers both.
list_embedded_packages() {
    local file
    sed -n 's/^\(\/[^ (]*\.a\)(.*/\1/p' "$build/gsig.map" | sort -u | xargs realpath "$font" |
        while read -r file; do
            case ${file##*/} in
            libcudart_static.a) ;;
            libgcc*.a | libgomp.a | libstdc++.a) find_owning_packages "$file" 2>/dev/null || true ;;
            *) find_owning_packages "$file" ;;
            esac
        done | sort -u
}

# dpkg-shlibdeps does not detect libraries that dlopen loads.
list_dlopen_packages() {
    local patterns
    mapfile -t patterns < <(tools/list_optional_libraries.sh "$build" | sed 's|^|*/|')
    ((${#patterns[@]} == 0)) || find_owning_packages "${patterns[@]}" | cut -d: -f1 | uniq
}

# Prints Debian's and NVIDIA's package names as alternatives.
# The major versions of cuFFT and cuSOLVER are one below CUDA's.
list_cuda_packages() {
    if [[ $("$build/gsig" --version) =~ cuda\ ([0-9]+)\.([0-9]+) ]]; then
        local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
        echo "libcufft$((major - 1)) | libcufft-$major-$minor, libcuda1 | cuda-drivers," \
            "libcublas$major | libcublas-$major-$minor," \
            "libcusolver$((major - 1)) | libcusolver-$major-$minor"
    fi
}

rm -rf "$work_directory"
packaging/install.sh install "$root" /usr /usr/share/zsh/vendor-completions "$build"
# A toolchain from outside Debian may add a run path to its runtime libraries.
binaries=("$root/usr/bin/gsig" "$root/usr/lib/libgsig.so.1")
patchelf --remove-rpath "${binaries[@]}"
strip --strip-unneeded --remove-section=.comment --remove-section=.note "${binaries[@]}" \
    "$root/usr/lib/libgsig.a"
chmod 644 "$root/usr/lib/libgsig.so.1"
sed -i 's|^prefix=.*|prefix=/usr|' "$root/usr/lib/pkgconfig/gsig.pc"
mkdir "$root$multiarch_directory"
mv "$root/usr/lib/pkgconfig" "$root$multiarch_directory"
install -D -m 644 packaging/lintian-overrides "$root/usr/share/lintian/overrides/gsig"
cat packaging/copyright LICENSE >"$doc_directory/copyright"
ln -sf copyright "$doc_directory/LICENSE"

embedded=$(list_embedded_packages)
for package in $embedded; do
    install -D -m 644 "/usr/share/doc/${package%:*}/copyright" "$doc_directory/embedded/${package%:*}"
done
# shellcheck disable=SC2016,SC2086 # dpkg-query's variables; one word for each package
sources=$(dpkg-query --show -f '${source:Package} (= ${source:Version})\n' $embedded | sort -u)
loaded=$(list_dlopen_packages)

cat >"$work_directory/debian/changelog" <<END
gsig ($version) unstable; urgency=medium

  * Release $version.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
cp "$work_directory/debian/changelog" "$doc_directory"
gzip -9n "$doc_directory/changelog" "$root"/usr/share/man/man1/*
printf 'Maintainer: %s\n' "$maintainer" | cat - packaging/control >"$work_directory/debian/control"

cd "$work_directory"
mkdir "$root/DEBIAN"
echo "libgsig 1 gsig (>= $version)" >"$root/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
# Debian's libgomp and libstdc++ take precedence over those of a toolchain from elsewhere.
dpkg-shlibdeps -l"$multiarch_directory" "${binaries[@]}"
dpkg-gencontrol -P"$root" -Vloaded:Depends="${loaded//$'\n'/, }" -Vcuda:Suggests="$(list_cuda_packages)" \
    -Vembedded:Sources="${sources//$'\n'/, }"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$build"
