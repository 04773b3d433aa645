// A libFuzzer target for the parsers that KINDB_PARSER names; docs/development.md says how to run it. Bad input may
// only throw InputError.
#include <cstdlib>

#include "engine/receptors/repertoire_reader.h"
#include "engine/sketch/sketch_file.h"

namespace kindb {
namespace {

void parse_sequences(std::string_view input, std::unique_ptr<ByteStream> bytes) {
  static Runtime runtime({.device = DeviceChoice::kCpu, .threads = 1});
  const Recipe recipe{{.k = 5, .buckets = 256}};
  for (const auto records = sketch_each_record(runtime, std::move(bytes), "input", recipe); !records->ended();)
    records->next();
  static_cast<void>(sketch_text(input, recipe, nullptr));
}

void parse(std::string_view parser, std::string_view input) {
  auto bytes = PrefixedStream::peek(decompress(std::make_unique<PrefixedStream>(input), "input"));
  if (parser == "sequences") return parse_sequences(input, std::move(bytes));
  if (parser == "repertoires") {
    for (RepertoireReader reader(std::move(bytes), {.paths = {"input"}}); reader.next() != nullptr;)
      static_cast<void>(reader.annotations());
    return;
  }
  if (parser == "blacklists") return static_cast<void>(Blacklist::read(std::move(bytes), "input", {.k = 5}));
  const auto file = open_sketch_file(bytes, "input");
  while (file && !file->ended()) file->next();
  if (!file) static_cast<void>(sketch_from_blob(std::as_bytes(std::span(input))));
}

}  // namespace
}  // namespace kindb

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const parser = std::getenv("KINDB_PARSER");
  try {
    kindb::parse(parser != nullptr ? parser : "sequences", {reinterpret_cast<const char*>(data), size});
  } catch (const kindb::InputError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
