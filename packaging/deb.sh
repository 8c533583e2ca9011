#!/bin/sh
# Packs a built agent, for this machine's architecture, as DIRECTORY/splitkey-agent_VERSION_ARCHITECTURE.deb.
set -eu
umask 022
binary=$(realpath "${1:?usage: deb.sh BINARY DIRECTORY}")
output=$(realpath "${2:?usage: deb.sh BINARY DIRECTORY}")
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

install -D "$binary" "$root/usr/bin/splitkey-agent"
install -D -m 644 -t "$root/lib/systemd/system" splitkey-agent.service
install -D -m 644 -t "$root/usr/share/doc/splitkey-agent" agent.yaml ../docs/agent.md
install -m 644 ../LICENSE "$root/usr/share/doc/splitkey-agent/copyright"
install -d "$root/etc/splitkey"
size=$(du -sk "$root" | cut -f 1)
install -D -t "$root/DEBIAN" debian/postinst debian/prerm debian/postrm

# dpkg-shlibdeps works only in a folder that has a debian/control.
install -D /dev/null "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$binary")
version=$("$binary" --version)
cat > "$root/DEBIAN/control" <<CONTROL
Package: splitkey-agent
Version: $(echo "${version##* }" | tr - '~')
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEB_MAINTAINER:-The splitkey authors}
Installed-Size: $size
Depends: ${depends#shlibs:Depends=}
Recommends: ca-certificates
Section: admin
Priority: optional
Description: keeps a device's files in step with a splitkey Record
 It follows one key in NATS, writes its value to files, reloads a service,
 and rolls the change back if the service or the link does not survive it.
CONTROL
dpkg-deb --root-owner-group --build "$root" "$output"
