#!/usr/bin/env bash
# Sketches five real genomes, stores them and searches them. Needs kindb on the PATH; leaves nothing behind.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ln -s "$examples" examples

show() {
  echo
  printf '$ kindb'
  for word in "$@"; do [[ $word == *' '* ]] && printf ' "%s"' "$word" || printf ' %s' "$word"; done
  echo
  kindb --mode table "$@"
}

echo "Two bee viruses, two recombinants of them, and phage lambda."
show add demo.kindb examples/genomes
show demo.kindb "SELECT name, bases, gc, kmers FROM genomes"
show search demo.kindb examples/genomes/vdv1dwv5.fa.gz --top 3
show demo.kindb "SELECT query, ref, ani, ani_low, ani_high FROM genome_neighbors('genomes') WHERE rank = 1"
show demo.kindb "SELECT query, ref, ani FROM genome_pairs('genomes') WHERE ani >= 0.96" "SELECT * FROM kindb_last_run"
show cluster demo.kindb --min-ani 97
show export demo.kindb - --format newick
