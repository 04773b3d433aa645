-- Run from the repository's root: kindb v1.kindb '.read tests/data/v1.sql'
CREATE VIRTUAL TABLE viruses USING genomes(k=21, buckets=512, exponent=6, hash=bbtools, blacklist='examples/genomes/dwv.fa.gz');
INSERT INTO viruses(name, sketch) SELECT name, sketch FROM sketch_files('examples/genomes/[dl]*', 'viruses');
INSERT INTO viruses(name, sketch) SELECT name, sketch FROM sketch_files('examples/genomes/v*', 'viruses');
DELETE FROM viruses WHERE name = 'vdv1dwv5';
CREATE TABLE viruses_answers AS SELECT query, ref, lower, equal FROM genome_pairs('viruses');

-- Short, overlapping pieces of a number's digits, spelled as bases.
CREATE TEMP TABLE pieces AS
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4100)
  SELECT i, replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(
    printf('%011d%05d', i / 3 * 2654435761 % 100000000000, i), 0, 'AA'), 1, 'AC'), 2, 'AG'), 3, 'AT'), 4, 'CA'), 5, 'CC'),
    6, 'CG'), 7, 'CT'), 8, 'GA'), 9, 'GT') AS bases FROM n;
CREATE VIRTUAL TABLE sparse USING genomes(buckets=256, index=sparse);
CREATE VIRTUAL TABLE dense USING genomes(buckets=256, index=dense);
INSERT INTO sparse(name, sketch) SELECT i, sketch(bases, 'sparse') FROM pieces WHERE i <= 2000;
INSERT INTO dense(name, sketch) SELECT i, sketch(bases, 'dense') FROM pieces;
CREATE TABLE sparse_answers AS SELECT query_id, ref_id, lower, equal FROM genome_neighbors('sparse') WHERE query_id IN (7, 300);
CREATE TABLE dense_answers AS SELECT query_id, ref_id, lower, equal FROM genome_neighbors('dense') WHERE query_id IN (7, 300);
