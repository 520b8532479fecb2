// libFuzzer's entry for one reader, which the program's name chooses: fuzz-csv, fuzz-regions and so on.
#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "core/base/error.hpp"
#include "importers/csv/requests_file.hpp"
#include "importers/profiles/trace_regions.hpp"
#include "importers/registry.hpp"

using namespace truewatt;  // NOLINT(google-build-using-namespace)

namespace {

void require_order(const Measurement& log) {
  for (const Track& track : log.tracks) {
    const Samples samples = track.series->read(kAllTime);
    const auto goes_back = [](const Sample& a, const Sample& b) { return !(b.time >= a.time - 1e-6); };
    if (samples.size() != track.series->size() || std::ranges::adjacent_find(samples, goes_back) != samples.end())
      std::abort();
  }
}

void read_as(std::string_view reader, const std::string& bytes) {
  if (reader == "regions" || reader == "requests" || reader.ends_with("trace")) {
    InputFile plain(LineReader("log", memory_bytes("time [s],gpu0 power [W]\n0,1\n100,1\n")));
    Measurement log = importer_for(plain, {}).read(plain, {});
    if (reader == "requests") {
      LineReader lines("input", memory_bytes(bytes), "");
      return add_requests(lines, log, {}, bytes.size() % 2 == 0);
    }
    return add_regions_or_trace(memory_bytes(bytes), "input", "", log, {.has_shift = bytes.size() % 2 == 0}, {});
  }
  InputFile file(LineReader("input", memory_bytes(bytes), ""));
  const auto named = std::ranges::find(importers(), reader, &Importer::name);
  LogOptions options;
  if (bytes.size() % 3 == 0) options.interval_s = 1;
  require_order((named == importers().end() ? importer_for(file, options) : *named).read(file, options));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    read_as(std::string_view(program_invocation_short_name).substr(std::size("fuzz-") - 1), {data, data + size});
  } catch (const Error&) {
    // A clear refusal is a right answer.
  }
  return 0;
}
