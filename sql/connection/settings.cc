// SELECT kindb_set('device', 'gpu');
// SELECT device, route, pairs_compared, seconds FROM kindb_last_run;
// SELECT message FROM kindb_warnings;
#include <array>

#include "sql/connection/arguments.h"
#include "sql/connection/listing.h"

namespace kindb::sql {
namespace {

using namespace std::string_view_literals;

constexpr std::array kDevices{"auto"sv, "cpu"sv, "gpu"sv};

void set_device(Settings& settings, Value value) {
  settings.device = DeviceChoice::kGpu;
  if (value.as_number()) {
    settings.gpu_numbers = {static_cast<int>(integer_in("device", value, 0, 1023))};
  } else if (value.text().find(',') != std::string_view::npos) {
    settings.gpu_numbers = gpu_numbers_of("device", value.text());
  } else {
    settings.device = static_cast<DeviceChoice>(choose("device", value, kDevices));
    settings.gpu_numbers = {0};
  }
}

size_t memory_of(std::string_view name, Value value) {
  constexpr size_t kLeast = 16 << 20;
  const size_t bytes = bytes_of(name, value.text());
  if (bytes < kLeast) reject(name, value.text(), "at least 16M");
  return bytes;
}

// 'auto' restores any setting's default.
void set(Connection& connection, Arguments arguments, Result result) {
  constexpr std::array kNames{"device"sv, "threads"sv, "memory"sv, "gpu_memory"sv, "decompression"sv, "direct_reads"sv};
  const std::string_view name = kNames.at(choose("the setting", arguments[0], kNames));
  const Value value = arguments[1];
  const bool automatic = lower_case(value.text()) == "auto";
  Settings settings = connection.settings();
  if (name == "device") set_device(settings, value);
  if (name == "threads")
    settings.threads = automatic ? Settings::default_threads() : static_cast<int>(integer_in(name, value, 1, 1024));
  if (name == "memory") settings.memory = automatic ? Settings::default_memory() : memory_of(name, value);
  if (name == "gpu_memory") settings.gpu_memory = automatic ? 0 : memory_of(name, value);
  if (name == "decompression") settings.decompression = static_cast<Decompression>(choose(name, value, kDevices));
  if (name == "direct_reads") settings.direct_reads = !automatic && flag_of(name, value);
  if (settings != connection.settings()) {
    auto runtime = std::make_shared<Runtime>(settings);
    static_cast<void>(runtime->choose_gpu(0, 0));  // a GPU that is asked for must be there
    connection.use_runtime(std::move(runtime));
  }
  result.set(value);
}

}  // namespace

void add_settings(Registry& registry) {
  const auto connection = registry.connection;
  registry.functions.push_back(
      {"kindb_set", "SELECT kindb_set('threads', 2)", 2, 2, Function::kActs,
       [connection](Arguments arguments, Result result) { set(*connection, arguments, result); }});
  registry.functions.push_back({"kindb_version", "SELECT kindb_version()", 0, 0, Function::kPure,
                                [](Arguments, Result result) { result.set(std::string_view(KINDB_VERSION)); }});
  registry.relations.push_back(
      {.name = "kindb_last_run",
       .example = "SELECT * FROM kindb_last_run",
       .columns = {{"device", "TEXT"}, {"route", "TEXT"}, {"pairs_compared", "INTEGER"}, {"seconds", "REAL"}},
       .make_cursor = listing_cursor([connection](const Call&) {
         const auto& run = connection->last_run;
         return run ? Listing{{run->device, run->route, static_cast<int64_t>(run->pairs_compared), run->seconds}}
                    : Listing();
       })});
  registry.relations.push_back({.name = "kindb_warnings",
                                .example = "SELECT message FROM kindb_warnings",
                                .columns = {{"message", "TEXT"}},
                                .direct_only = true,
                                .make_cursor = listing_cursor([connection](const Call&) {
                                  Listing rows;
                                  for (std::string& message : connection->take_warnings())
                                    rows.push_back({std::move(message)});
                                  return rows;
                                })});
}

}  // namespace kindb::sql
