#!/usr/bin/env bash
# usage: packages.sh DIRECTORY
# Searches, outside the checkout, with the packages in DIRECTORY, then with the last commit as pip and FetchContent
# fetch it. Those two each compile kindb again, which is why the tests do not run this.
set -euo pipefail
source tests/embedding/common.sh
url=file://$PWD
commit=$(git rev-parse HEAD)

# check_pip WHAT REQUIREMENT
check_pip() {
  python3 -m venv --clear "$scratch/venv"
  "$scratch/venv/bin/pip" install --quiet --disable-pip-version-check "$2"
  finds_relative "the command from $1" venv/bin/kindb :memory: "$search_sql"
  finds_relative "kindb.connect from $1" venv/bin/python -c "import kindb, sys
db = kindb.connect()
for sql in sys.argv[1].split(';'): print(db.execute(sql).fetchall())" "$search_sql"
}

for package in "$1"/*.deb; do dpkg-deb --extract "$package" "$scratch/deb"; done
check_installation "$scratch/deb/usr"
check_pip "the wheel" "$(echo "$1"/*.whl)"
check_pip "a git URL" "git+$url@$commit"
check_consumer FetchContent -DKINDB_URL="$url" -DKINDB_TAG="$commit" -DCMAKE_BUILD_TYPE=Release -DCMAKE_UNITY_BUILD=ON
