#include "cli/extensions.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

struct KnownExtensions {
  FileType type;
  std::string_view extensions;
  std::string_view way;
};

constexpr auto kExtensions = std::to_array<KnownExtensions>({
    {FileType::kRecording, ".twr", "a recording comes from truewatt run -o FILE.twr"},
    {FileType::kJson, ".json", "for JSON, give --json FILE"},
    {FileType::kCsv, ".csv", "a table comes from truewatt export FILE -o X.csv"},
    {FileType::kHtml, ".html .htm", "a page comes from truewatt report FILE -o X.html"},
    {FileType::kSvg, ".svg", "a picture comes from truewatt plot FILE -o X.svg"},
    {FileType::kMarkdown, ".md", "Markdown comes from truewatt bench --markdown FILE"},
    {FileType::kPerfetto, ".pftrace .perfetto-trace", "a trace comes from truewatt export FILE -o X.pftrace"},
    {FileType::kOtf2, ".otf2", "a trace comes from truewatt export FILE -o X.otf2"},
    {FileType::kFolded, ".folded", "folded stacks come from truewatt export FILE -o X.folded"},
    {FileType::kParquet, ".parquet", "Parquet comes from truewatt.write_parquet in Python"},
    {FileType::kImage, ".png .jpg .jpeg .gif .tif .tiff .webp .pdf .eps .ps",
     "print the page of truewatt report from a browser, or convert the SVG of truewatt plot, as with rsvg-convert"},
});

const KnownExtensions* entry_for(const std::string& path) {
  const std::string extension = lower(std::filesystem::path(path).extension().string());
  const auto* found = std::ranges::find_if(kExtensions, [&](const KnownExtensions& one) {
    return std::ranges::count(words_of(one.extensions), extension) > 0;
  });
  return found == kExtensions.end() ? nullptr : found;
}

}  // namespace

std::optional<FileType> type_by_extension(const std::string& path) {
  const KnownExtensions* entry = entry_for(path);
  return entry == nullptr ? std::nullopt : std::optional(entry->type);
}

void refuse_extension(const std::string& path) {
  const KnownExtensions* entry = entry_for(path);
  throw UsageError(printable(path) + " has the extension of a format that is not written here",
                   entry == nullptr ? "choose another name" : std::string(entry->way));
}

void require_extension_for(FileType type, const std::string& path) {
  if (type_by_extension(path).value_or(type) != type) refuse_extension(path);
}

}  // namespace truewatt
