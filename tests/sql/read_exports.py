"""Reads a directory of exports with SciPy and Biopython, and compares them with expected.json."""

import itertools
import json
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from Bio import Phylo
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

folder = Path(sys.argv[1])
expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
names = expected["names"]

condensed = np.load(folder / "npy")
np.testing.assert_allclose(condensed, expected["distances"], atol=1e-12)

for name in ("phylip", "phylip-lower"):
    rows = [line.split() for line in (folder / name).read_text(encoding="utf-8").splitlines()[1:]]
    assert [unquote(row[0]) for row in rows] == names
    for row, wanted in zip(rows, squareform(condensed), strict=True):
        np.testing.assert_allclose([float(cell) for cell in row[1:]], wanted[: len(row) - 1], atol=1e-6)

# Biopython 1.80 does not know that Newick doubles a quote.
newick = (folder / "newick").read_text(encoding="utf-8")
(folder / "readable").write_text(newick.replace("''", "`"), encoding="utf-8")
with (folder / "readable").open(encoding="utf-8") as text:
    tree = Phylo.read(text, "newick")
leaves = {leaf.name.replace("`", "'"): leaf for leaf in tree.get_terminals()}
assert sorted(leaves) == sorted(names)
paths = [tree.distance(leaves[a], leaves[b]) for a, b in itertools.combinations(names, 2)]
np.testing.assert_allclose(paths, cophenet(linkage(condensed, "average")), atol=1e-5)
