-- Run from the repository's root: kindb v1_more.kindb '.read tests/data/v1_more.sql'
CREATE VIRTUAL TABLE plain USING kmer_filter(fpr=0.05);
INSERT INTO plain(sequence)
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
  SELECT group_concat(substr('ACGT', 1 + (random() & 3), 1), '') FROM n;
-- So short a minimizer crowds its blocks, which gives the filter an overflow.
CREATE VIRTUAL TABLE crowded USING kmer_filter(k=21, s=19, m=4, hashes=8, fpr=0.05);
INSERT INTO crowded(sequence) SELECT sequence FROM plain;
CREATE VIRTUAL TABLE protein USING kmer_filter(alphabet=protein, fpr=0.05);
INSERT INTO protein(sequence) VALUES ('MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVQVKVKALPDAQFEVV');
CREATE VIRTUAL TABLE tcr USING receptors;
INSERT INTO tcr(repertoire, cdr3, v, j, count, locus, cell, extra) SELECT * FROM repertoire_files('examples/repertoires');
DELETE FROM tcr WHERE id % 7 = 0;
CREATE TABLE search_answers AS SELECT id, distance FROM receptor_search('tcr', 'CASSLGQAYEQYF', 3);
CREATE TABLE overlap_answers AS SELECT a, b, score FROM receptor_overlap('tcr', 2) WHERE genes = 'vj';
