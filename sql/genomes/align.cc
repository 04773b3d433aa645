// SELECT aligned_ani, query_aligned, ref_aligned, snps FROM genome_align('a.fna.gz', 'b.fna.gz');
#include <fmt/format.h>

#include <array>

#include "engine/align/pair_aligner.h"
#include "engine/io/sources.h"
#include "sql/connection/listing.h"

namespace kindb::sql {
namespace {

// Everything in a source is one genome, as for sketch_file.
align::PackedGenome read_assembly(const std::vector<std::string>& paths, Runtime& runtime,
                                  const std::stop_token& stop) {
  // While it is read, a genome takes up to a byte a base.
  const auto most = std::min(static_cast<align::Position>(runtime.settings().memory / 2), align::kMostBases);
  align::GenomePacker packer;
  for (const std::string& path : paths) {
    SequenceReader reader(open_bytes(path, runtime.read_options(stop)), path);
    if (reader.is_fastq()) throw InputError(fmt::format("{} holds reads; only assemblies can be aligned", path));
    while (reader.next_record()) {
      if (packer.add_record(reader, most)) continue;
      throw InputError(fmt::format("{}: a genome of over {} bases cannot be aligned{}", path, most,
                                   most < align::kMostBases ? " in this `memory`; allow two bytes a base" : ""));
    }
  }
  return std::move(packer).finish();
}

Listing align_sources(Connection& connection, const Call& call) {
  const auto paths_of = [&](std::string_view argument) {
    if (call[argument].type() == Value::Type::kBlob) throw InputError("a source is a path, not a BLOB");
    return list_source(std::string(call[argument].text()), connection.poll());
  };
  const std::array paths{paths_of("a"), paths_of("b")};
  const std::shared_ptr<Runtime> runtime = connection.runtime();
  const std::optional<Alignment> alignment = run_polled(*runtime, connection.poll(), [&](const std::stop_token& stop) {
    std::array<align::PackedGenome, 2> bases;
    runtime->parallel_for(2, [&](size_t at, int) { bases[at] = read_assembly(paths[at], *runtime, stop); });
    align::require_room_to_align(runtime->settings(), bases[0].stats(), bases[1].stats());
    std::array<std::optional<align::SeededGenome>, 2> genomes;
    runtime->parallel_for(2, [&](size_t at, int) { genomes[at].emplace(std::move(bases[at]), stop); });
    align::Workspace workspace;
    return align::align_pair(*genomes[0], *genomes[1], workspace, stop);
  });
  if (!alignment) return Listing(1);
  return {{alignment->ani, alignment->query_aligned, alignment->ref_aligned, alignment->snps}};
}

}  // namespace

void add_genome_align(Registry& registry) {
  registry.relations.push_back(
      {.name = "genome_align",
       .example = "SELECT * FROM genome_align('examples/genomes/dwv.fa.gz', 'examples/genomes/vdv1.fa.gz')",
       .columns = {{"aligned_ani", "REAL"},
                   {"query_aligned", "REAL"},
                   {"ref_aligned", "REAL"},
                   {"snps", "INTEGER"},
                   {"a", "TEXT", Column::kRequired},
                   {"b", "TEXT", Column::kRequired}},
       .direct_only = true,
       .make_cursor = listing_cursor(
           [connection = registry.connection](const Call& call) { return align_sources(*connection, call); })});
}

}  // namespace kindb::sql
