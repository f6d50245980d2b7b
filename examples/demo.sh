#!/usr/bin/env bash
# Runs a loop whose body spans three workers, and shows what each did.
set -euo pipefail
cd "$(dirname "$0")/.."
troupe=${TROUPE_PROGRAM:-build/bin/troupe}
model=examples/power_iteration.onnxtxt
where=(--local 3 --placement pipeline --pin a=0 --pin b=1 --pin c=2)
report=$(mktemp)
trap 'rm -f "$report"' EXIT

show() {
  printf '\n$ troupe %s\n' "$*"
  "$troupe" "$@"
}

show plan "$model" "${where[@]}"
show run "$model" -i 'guess=[1,0,0]' "${where[@]}" --report "$report"

printf '\nWhat each worker did:\n'
awk -F '[":, ]+' '
  $2 == "address" { printf "  worker at %s:%s", $3, $4 }
  $2 == "kernels_run" { printf " ran %d kernels", $3 }
  $2 == "messages_sent" { printf " and sent %d messages", $3 }
  $2 == "tensor_bytes_sent" { printf " with %d bytes of tensors\n", $3 }' "$report"
