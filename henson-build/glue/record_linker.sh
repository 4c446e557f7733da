#!/bin/sh
# rustc runs this in place of the linker. It saves the arguments, and copies the objects among them,
# since rustc is about to delete those.
set -eu

printf '%s\0' "$@" >"$HENSON_KEPT/words"
for word; do
  shift
  case $word in *.o) set -- "$@" "$word" ;; esac
done
cp "$@" "$HENSON_KEPT/"
