#!/bin/sh
# rustc runs this in place of the linker. It keeps the arguments, and the objects among them, which
# rustc is about to remove.
set -eu

printf '%s\0' "$@" >"$HENSON_KEPT/words"
for word; do
  shift
  case $word in *.o) set -- "$@" "$word" ;; esac
done
cp "$@" "$HENSON_KEPT/"
