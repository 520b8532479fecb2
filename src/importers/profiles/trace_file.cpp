#include <fstream>

#include <filesystem>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/profiles/trace_regions.hpp"
#include "importers/traces/otf2_trace.hpp"
#include "store/scratch_file.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kSqliteStart = "SQLite format 3";

/// SQLite reads only a plain file.
ProfileTrace read_database(ByteStream& bytes, const std::string& path, const std::string& name) {
  std::string start(kSqliteStart.size(), '\0');
  if (std::filesystem::is_regular_file(path) && std::ifstream(path).read(start.data(), std::ssize(start)) &&
      start == kSqliteStart)
    return read_nsight_trace(path, name);
  const ScratchFile copy(scratch_folders().front());
  std::ofstream out(copy.path(), std::ios::binary);
  std::string piece(std::size_t{1} << 20U, '\0');
  while (const std::size_t count = bytes.read(piece)) out.write(piece.data(), static_cast<std::streamsize>(count));
  if (bytes.was_cut()) throw Error(name + ": the trace is cut off", "copy it again");
  if (!out.flush())
    throw Error("cannot unpack " + name + " into " + printable(copy.path()), "unpack it yourself, where there is room");
  return read_nsight_trace(copy.path(), name);
}

}  // namespace

void add_regions_or_trace(std::unique_ptr<ByteStream> bytes, const std::string& path, const std::string& encoding,
                          Measurement& measurement, const RegionClock& clock, const std::vector<std::string>& gpus) {
  const std::string name = name_of_file(path);
  if (path.ends_with(".otf2")) {
    if (!gpus.empty())
      throw UsageError("--trace-gpus is for kernels, and those of " + name + " are not read", "leave it out");
    return add_trace(read_otf2_ranges(path), measurement, clock, gpus, Timing::kHost);
  }
  bytes = unpacked(std::move(bytes), name);
  std::string head(1024, '\0');
  head.resize(bytes->read(head));
  bytes = preceded_by(head, std::move(bytes));
  const std::string_view start = trim(std::string_view(head).substr(head.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (start.starts_with(kSqliteStart)) return add_trace(read_database(*bytes, path, name), measurement, clock, gpus);
  if (start.starts_with('{') || (start.starts_with('[') && trim(start.substr(1)).starts_with('{')))
    return add_trace(read_json_trace(*bytes, name), measurement, clock, gpus);
  if (start.starts_with("NVIDIA Tegra Profiler Report") || path.ends_with(".nsys-rep"))
    throw Error(name + ": this is Nsight Systems' own format",
                "give the file that nsys export --type sqlite makes of it");
  LineReader lines(name, std::move(bytes), encoding);
  const std::string header = lower(start.substr(0, start.find('\n')));
  if (contains(header, "kernel_name") && contains(header, "start_timestamp"))
    return add_trace(read_rocprof_csv(lines), measurement, clock, gpus);
  if (!gpus.empty())
    throw UsageError("--trace-gpus is for a profiler's trace, and " + name + " is none", "leave it out");
  add_regions(lines, measurement, clock);
}

}  // namespace truewatt
