#!/usr/bin/env bash
# Runs clang-tidy on every C++ file. It cannot parse CUDA, which CI compiles with warnings as errors instead.
set -euo pipefail
cmake --preset cpu -B build-tidy -DKINDB_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON --log-level=WARNING >/dev/null
git ls-files -z '*.cc' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 -p build-tidy --quiet --extra-arg=-fno-caret-diagnostics
