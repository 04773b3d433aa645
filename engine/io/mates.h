// Finding which files hold each other's mates.
#pragma once

#include "engine/io/sources.h"
#include "engine/runtime/runtime.h"

namespace kindb {

// Joins each two FASTQ files whose read names agree into one sample, with their orphans, and passes over files of index
// reads. The samples must have one file each. Only the start of a file is read, unless two files' first reads agree and
// nothing else speaks for them.
//
// A pipe cannot be looked into, so it is paired by its name. So is FASTA, if `fasta_too` and its names agree. A file
// that cannot be read is left for its reader to report. Returns warnings for the user.
[[nodiscard]] std::vector<std::string> pair_mates(SourceListing& listing, bool fasta_too, Runtime& runtime,
                                                  const Poll& poll);

}  // namespace kindb
