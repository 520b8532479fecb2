#include "history/run_file.hpp"

#include <fmt/format.h>
#include <zstd.h>

#include <sstream>

#include "core/base/text.hpp"
#include "platform/draft_file.hpp"
#include "store/sample_codec.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kFirstLine = "truewatt.history/1\n";
constexpr char kBetweenItems = '\x1f';

/// The columns of a row, for reading and for writing.
void each_column(auto& run, auto&& visit) {
  std::apply([&](auto&... column) { (visit(column), ...); },
             std::tie(run.id, run.started_s, run.kind, run.command, run.directory, run.commit, run.host, run.recording,
                      run.tags, run.devices, run.device_keys, run.exit_status, run.simulated, run.complete,
                      run.boundary, run.factor, run.per, run.duration_s, run.energy_j, run.saved));
}

/// Takes what comes before the separator off the text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

struct CellWriter {
  template <typename Value>
  void operator()(const Value& value) const {
    if constexpr (std::is_enum_v<Value>) {
      out += name_of(value);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      out += fmt::to_string(+value);
    } else {
      out += value;
    }
  }
  template <typename Value>
  void operator()(const std::optional<Value>& value) const {
    if (value) (*this)(*value);
  }
  void operator()(const std::vector<std::string>& items) const { out += join(items, {&kBetweenItems, 1}); }
  void operator()(const Bounded& value) const { out += fmt::format("{} {} {}", value.best, value.low, value.high); }

  std::string& out;
};

struct CellReader {
  template <typename Value>
  void operator()(Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      value = from_name<Value>(cell).value_or(value);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      value = static_cast<Value>(parse_number(take_until(cell, ' ')).value_or(0));
    } else {
      value = cell;
    }
  }
  template <typename Value>
  void operator()(std::optional<Value>& value) {
    if (!cell.empty()) (*this)(value.emplace());
  }
  void operator()(std::vector<std::string>& items) {
    while (!cell.empty()) items.emplace_back(take_until(cell, kBetweenItems));
  }
  void operator()(Bounded& value) {
    for (double* part : {&value.best, &value.low, &value.high}) (*this)(*part);
  }

  std::string_view cell;
};

std::string_view first_frame(std::string_view bytes) {
  const std::size_t size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  return bytes.substr(0, ZSTD_isError(size) != 0 ? 0 : size);
}

std::string text_of_frame(std::string_view frame) {
  constexpr std::size_t kLongest = 256U << 20U;
  return decompress(frame, kLongest).value_or("");
}

}  // namespace

std::optional<RunFile> RunFile::open(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file && (errno == ENOENT || errno == ESTALE)) return std::nullopt;
  std::ostringstream bytes;
  bytes << file.rdbuf();
  RunFile opened;
  opened.bytes_ = std::move(bytes).str();
  return opened;
}

void RunFile::write(const std::filesystem::path& path, const std::vector<PastRun>& runs,
                    const std::vector<std::string>& results) {
  std::string rows(kFirstLine);
  for (const PastRun& run : runs) {
    each_column(run, [&](const auto& column) {
      CellWriter{rows}(column);
      rows += '\t';
    });
    rows.back() = '\n';
  }
  DraftFile draft(path);
  draft.out() << compress(rows) << compress(join(results, "\n") + "\n");
  draft.replace_target();
}

std::vector<PastRun> RunFile::runs() const {
  const std::string text = text_of_frame(first_frame(bytes_));
  if (!text.starts_with(kFirstLine)) return {};
  std::vector<PastRun> runs;
  for (std::string_view rows = std::string_view(text).substr(kFirstLine.size()); !rows.empty();) {
    std::string_view row = take_until(rows, '\n');
    each_column(runs.emplace_back(), [&](auto& column) { CellReader{take_until(row, '\t')}(column); });
  }
  return runs;
}

std::vector<std::string> RunFile::results() const {
  const std::string text = text_of_frame(std::string_view(bytes_).substr(first_frame(bytes_).size()));
  std::vector<std::string> results;
  for (std::string_view lines = text; !lines.empty();) results.emplace_back(take_until(lines, '\n'));
  return results;
}

}  // namespace truewatt
