#!/bin/sh
# This stands in for your program. It reads an input deck, and prints how far a ball is thrown.
LC_ALL=C awk '
  { value[$1] = $2 }
  END {
    radians = value["angle"] * atan2(0, -1) / 180
    printf "Distance = %.2f m\n", value["speed"] ^ 2 * sin(2 * radians) / 9.81
  }' "$1"
