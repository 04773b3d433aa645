"""Joins a genome search to a pandas data frame.

python3 examples/search.py examples/genomes examples/genomes/vdv1dwv5.fa.gz
"""

import sys

import kindb
import pandas as pd

genomes, query = sys.argv[1:]
db = kindb.connect(":memory:")
with db:
    db.execute("CREATE VIRTUAL TABLE refs USING genomes")
    db.execute("INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files(?, 'refs')", [genomes])

meta = pd.DataFrame({"name": ["dwv", "vdv1"], "species": ["Deformed wing virus", "Varroa destructor virus 1"]})
meta.to_sql("meta", db, index=False)

sql = "SELECT ref, species, ani FROM genome_search('refs', ?) JOIN meta ON name = ref ORDER BY rank"
print(pd.read_sql(sql, db, params=[query]).round(4).to_csv(sep="\t", index=False), end="")
