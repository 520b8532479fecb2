#include "analysis/cluster/summary_file.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <algorithm>
#include <fstream>
#include <sstream>
#include "analysis/cluster/packing.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/descriptor.hpp"
#include "platform/draft_file.hpp"
#include "store/sample_codec.hpp"

namespace truewatt {
namespace {

// Another version may fit differently, so its summaries are never mixed with these.
constexpr std::string_view kSummaryMark = "truewatt summary ";
constexpr std::string_view kSummaryVersion = TRUEWATT_VERSION;
constexpr std::size_t kLongestSummary = std::size_t{1} << 30U;

/// NFS may answer stat from its cache, but asks the server when a file is opened.
FileStamp size_and_time_of(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts {};
  if (::fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return {facts.st_size, facts.st_mtim.tv_sec * std::int64_t{1'000'000'000} + facts.st_mtim.tv_nsec};
}

/// Not a CRC, which is the same for all pages that end in their own.
std::uint64_t hash_of_content(const std::string& path) {
  constexpr std::uint64_t kOddFactor = 0x100000001b3;
  std::ifstream in(path, std::ios::binary);
  std::string piece(std::size_t{1} << 16U, '\0');
  std::uint64_t hash = 0;
  while (in.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash = hash * kOddFactor + std::hash<std::string_view>{}({piece.data(), static_cast<std::size_t>(in.gcount())});
  return hash;
}

/// Whether all that the merge uses as an index is one.
bool holds_together(const SummaryFile::Fit& fit) {
  const Result& result = fit.summary.result;
  const auto is_region = [&](const auto& part) { return part.region >= 0 && part.region < std::ssize(result.regions); };
  const auto is_device = [&](const auto& part) { return part.device >= 0 && part.device < std::ssize(result.devices); };
  return result.tracks.empty() && fit.summary.node.regions.empty() &&
         std::ranges::all_of(result.regions,
                             [&](auto& one) { return std::ranges::all_of(one.by_device, is_device); }) &&
         std::ranges::all_of(result.occurrences,
                             [&](auto& one) { return is_region(one) && (one.device < 0 || is_device(one)); }) &&
         std::ranges::all_of(fit.summary.node.ranks,
                             [&](auto& one) { return std::ranges::all_of(one.regions, is_region); });
}

std::optional<SummaryFile> unpack_summary(std::string_view frame) try {
  const std::optional<std::string> bytes = decompress(frame, kLongestSummary);
  if (!bytes) return std::nullopt;
  SummaryFile summary;
  packing::Unpacker unpack(*bytes);
  unpack(summary);
  unpack.finish();
  if (summary.sources.empty() || !std::ranges::all_of(summary.fits, holds_together)) return std::nullopt;
  return summary;
} catch (const std::out_of_range&) {
  return std::nullopt;
}

}  // namespace

FileStamp stamp_of(const std::string& path) {
  FileStamp stamp = size_and_time_of(path);
  if (stamp.bytes >= 0) stamp.hash = hash_of_content(path);
  return stamp;
}

bool has_stamp(const std::string& path, const FileStamp& stamp, bool may_grow) {
  const FileStamp now = size_and_time_of(path);
  return now.bytes >= 0 && now.bytes == stamp.bytes &&
         ((now.changed_ns == stamp.changed_ns && !may_grow) || hash_of_content(path) == stamp.hash);
}

std::string describe_options(const FileOptions& options) {
  const AnalysisOptions& asked = options.analysis;
  const Scaling& scaling = asked.selection.scaling;
  std::vector<std::string> words;
  const auto text = [&](const std::string& flag, std::string_view value) {
    if (!value.empty()) words.push_back(flag + " " + shell_word(value));
  };
  const auto number = [&](const std::string& flag, std::optional<double> value) {
    if (value) text(flag, fmt::format("{}", *value));
  };
  for (const std::string& name : options.input.log.named) text("--column", name);
  // A profile counts by what it says, wherever it lies.
  const std::string& model = options.input.sensor_model;
  const FileStamp profile = find_preset(model) == nullptr ? stamp_of(model) : FileStamp{};
  text("--sensor-model", profile.bytes >= 0 ? fmt::format("profile-{:016x}", profile.hash) : model);
  text("--from", asked.from);
  text("--to", asked.to);
  text("--gpu", join(asked.selection.gpus, ","));
  text("--devices", join(asked.selection.devices, ","));
  if (asked.selection.boundary) text("--boundary", name_of(*asked.selection.boundary));
  number("--node-factor", scaling.node_factor);
  number("--pue", scaling.pue);
  number("--price", scaling.price_per_kwh);
  number("--carbon", scaling.grams_per_kwh);
  for (const std::string& name : asked.each) text("--each", name);
  for (const std::string& name : asked.waiting) text("--waiting", name);
  return words.empty() ? "no options" : join(words, " ");
}

void write_summary_file(const std::string& path, const SummaryFile& summary) try {
  packing::Packer pack;
  pack(summary);
  if (pack.bytes.size() > kLongestSummary)
    throw Error(printable(path) + " would hold more than 1 GiB", "leave out --each, or mark fewer names");
  DraftFile draft(path);
  draft.out() << kSummaryMark << kSummaryVersion << '\n' << compress(pack.bytes);
  draft.replace_target();
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot write {}: {}", printable(path), error.code().message()),
              "give --summaries a folder that you may write to, and that has room");
}

SummaryFile read_summary_file(const std::string& path, const std::string& options) {
  const std::string again = "run analyze --spread again";
  if (size_and_time_of(path).bytes < 0)
    throw Error("cannot read " + printable(path), "check that it is a file, and its permissions");
  std::ifstream in(path, std::ios::binary);
  std::string first_line;
  if (!std::getline(in, first_line) || !first_line.starts_with(kSummaryMark))
    throw Error(printable(path) + " is damaged, or is no summary", again);
  if (const std::string version = first_line.substr(kSummaryMark.size()); version != kSummaryVersion)
    throw Error(fmt::format("{} was made by truewatt {}, and this is {}", printable(path), shortened(version, 40),
                            kSummaryVersion),
                again);
  std::ostringstream frame;
  frame << in.rdbuf();
  std::optional<SummaryFile> summary = unpack_summary(frame.str());
  if (!summary) throw Error(printable(path) + " is damaged", again);
  if (summary->options != options)
    throw Error(fmt::format("{} was made with {}, and is asked for with {}", printable(path),
                            printable(summary->options), printable(options)),
                "give --spread and --merge the same options");
  return std::move(*summary);
}

}  // namespace truewatt
