#!/usr/bin/env bash
# Usage: cli/package.sh WORK_FOLDER VERSION OUTPUT_FOLDER
# Makes a Debian package of what is installed in WORK_FOLDER/debian/inquest. Its dependencies are
# worked out from the libraries that the program really links. DEBFULLNAME and DEBEMAIL name the
# maintainer.
set -euo pipefail
umask 022

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs Debian's tools: sudo apt-get install dpkg-dev" >&2
    exit 1
fi

version=$2
output=$(realpath "$3")
cd "$1"
root=debian/inquest
architecture=$(dpkg --print-architecture)

strip --strip-unneeded "$root/usr/bin/inquest"
gzip -9n "$root/usr/share/man/man1/inquest.1"

# dpkg-shlibdeps refuses to run outside a source package.
mkdir "$root/DEBIAN"
echo 'Source: inquest' >debian/control
dependencies=$(dpkg-shlibdeps -O "$root/usr/bin/inquest")

cat >"$root/DEBIAN/control" <<END
Package: inquest
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${dependencies#shlibs:Depends=}
Suggests: libdebuginfod1
Section: devel
Priority: optional
Description: post-mortem debugger for crashed Java VMs
 Opens a HotSpot core, an HPROF file or an OpenJ9 dump with no JVM, and says
 what happened: the fault, the stacks, the locks, and who holds the memory.
END

dpkg-deb --root-owner-group --build "$root" "$output/inquest_${version}_$architecture.deb"
