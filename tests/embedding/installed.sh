#!/usr/bin/env bash
# usage: installed.sh BUILD
# Installs a finished build, moves it, and searches with each thing that was installed.
set -euo pipefail
source tests/embedding/common.sh

cmake --install "$1" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/prefix"
check_installation "$scratch/prefix"
