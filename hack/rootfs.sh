#!/usr/bin/env bash
# Usage: rootfs.sh BINARY FOLDER
# Gathers all that the image holds: the binary, the libraries that it links, and the CA roots.
set -euo pipefail
binary=$1
root=$2

install -D --strip "$binary" "$root/usr/local/bin/splitkey"
ldd "$binary" | grep --only-matching '/[^ ]*' | while read -r library; do
    install -D "$library" "$root$library"
done
install -D --mode=644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
install -D --mode=644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/splitkey/LICENSE"
