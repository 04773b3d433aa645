/* SQL in your own SQLite connection. Prints the three genomes of a directory that are nearest to a query.
 *
 *   search examples/genomes examples/genomes/vdv1dwv5.fa.gz
 */
#include <sql/kindb.h>
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void* context, int columns, char** values, char** names) {
  (void)context, (void)columns, (void)names;
  printf("%s\t%s\n", values[0], values[1]);
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: search GENOMES QUERY\n", stderr);
    return 2;
  }
  char* sql = sqlite3_mprintf(
      "CREATE VIRTUAL TABLE refs USING genomes;"
      "INSERT INTO refs(name, path, sketch) SELECT name, path, sketch FROM sketch_files(%Q, 'refs');"
      "SELECT ref, format('%%.4f', ani) FROM genome_search('refs', %Q) WHERE rank <= 3;",
      argv[1], argv[2]);

  sqlite3* db = NULL;
  int status = sqlite3_open(":memory:", &db);
  if (status == SQLITE_OK) status = kindb_register(db);
  if (status == SQLITE_OK) status = sqlite3_exec(db, sql, print_row, NULL, NULL);
  if (status != SQLITE_OK) fprintf(stderr, "search: %s\n", sqlite3_errmsg(db));
  sqlite3_close(db);
  sqlite3_free(sql);
  return status == SQLITE_OK ? 0 : 1;
}
