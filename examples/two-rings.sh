#!/bin/bash
# A rollout without a Fleet, for Records that read the ConfigMaps ring-1 and ring-2 and have the label `ring`.
# It takes a file with the new value. If a ring fails or times out, it restores every ring that it has changed.
set -euo pipefail
new=$1
old=$(mktemp -d)
echo "The rings' old values are kept in $old"
changed=()

set_ring() {
  kubectl create configmap "ring-$1" --from-file="value=$2" --dry-run=client -o json |
    kubectl patch configmap "ring-$1" --type=merge --patch-file=/dev/stdin
}

for ring in 1 2; do
  kubectl get configmap "ring-$ring" -o 'jsonpath={.data.value}' > "$old/$ring"
  changed+=("$ring")
  set_ring "$ring" "$new"
  if ! splitkey wait -l "ring=$ring" --min-ready 98% --timeout 10m; then
    for back in "${changed[@]}"; do set_ring "$back" "$old/$back"; done
    for back in "${changed[@]}"; do splitkey wait -l "ring=$back" --min-ready 98% --timeout 10m || true; done
    exit 1
  fi
done
