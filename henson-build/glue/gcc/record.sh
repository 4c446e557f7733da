#!/bin/sh
# During a program's own build, GCC runs this in place of cc1, cc1plus, f951 and collect2, since it is
# on COMPILER_PATH by those names. It runs the real tool with the puppet API added, and leaves a record.
set -eu

tool=${0##*/}
real=$(unset COMPILER_PATH && exec "$COLLECT_GCC" -print-prog-name="$tool")
record=$(mktemp -d "$HENSON_RECORDS/XXXXXXXXXX")
printf '%s\0' "$tool" "$PWD" "$COLLECT_GCC" "${HENSON_MAKE_FOLDER-}" "${HENSON_MAKEFILES-}" "$@" >"$record/words"

if [ "$tool" = collect2 ]; then
  # The compiler is about to delete its temporary objects and its files of arguments.
  for word; do
    case $word in
      */cc??????.o) cp "$word" "$record/" ;;
      @*) cp "${word#@}" "$record/arguments" ;;
    esac
  done
  api=$HENSON_PREFIX/lib/libhenson.a
  fortran=
  case " $* " in *" -lgfortran "*) fortran="-lgfortran -lm" ;; esac
  # shellcheck disable=SC2086 # The libraries are several words, or none.
  "$real" "$@" --start-group "$api" $fortran -lc --end-group
else
  rules='' previous='' flags=$HENSON_FLAGS is_preprocessed=true
  [ "$tool" != f951 ] || is_preprocessed=false flags="$flags $HENSON_FORTRAN_FLAGS"
  # gfortran's front end would pass a `matmul` in a temporary that `henson_save` takes for a variable.
  if [ "$tool" = f951 ] && grep -qsiEz 'henson_save *\([^=]*,[&[:space:]]*matmul' -- "$1"; then
    flags="$flags -fno-frontend-optimize"
  fi
  for word; do
    case $previous in -MD | -MMD | -MF) rules=$word ;; esac
    case $word in
      -M | -MM) exec "$real" "$@" -I "$HENSON_PREFIX/include" ;;
      -E) flags= ;;
      -cpp=*) is_preprocessed=true ;;
    esac
    previous=$word
  done
  # This overrides a -MMD, which would leave out the headers in system folders.
  if $is_preprocessed; then set -- "$@" -MD "${rules:-$record/rules}"; fi
  # shellcheck disable=SC2086 # The flags are several words.
  "$real" "$@" -I "$HENSON_PREFIX/include" $flags
  if [ -f "$rules" ]; then cp "$rules" "$record/rules"; fi
fi
: >"$record/done"
