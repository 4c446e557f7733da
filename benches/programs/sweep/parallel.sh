#!/bin/sh
# The sweep in GNU parallel. The shell writes the deck and reads the log itself, which saves two programs.
set -e
echo name,speed,energy >out/results.csv
# shellcheck disable=SC2016 # The variable belongs to each case's shell.
PARALLEL_SHELL=/bin/sh parallel --jobs 2 --keep-order --header : --colsep , --joblog out/journal --resume '
  mkdir out/{name} && cd out/{name} && echo speed {speed} >deck.in && ../../case >log &&
  read -r _ _ energy <log && echo {name},{speed},$energy' :::: cases.csv >>out/results.csv
