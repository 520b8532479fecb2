#pragma once

#include <optional>
#include <string>

namespace truewatt {

enum class FileType { kRecording, kJson, kCsv, kHtml, kSvg, kMarkdown, kPerfetto, kOtf2, kFolded, kParquet, kImage };

/// What a file's name promises, in any case of letters. Nothing if its extension is not a known one.
std::optional<FileType> type_by_extension(const std::string& path);
/// Throws a UsageError that tells how to get what the name promises.
[[noreturn]] void refuse_extension(const std::string& path);
/// The same, only if it promises something other than this.
void require_extension_for(FileType type, const std::string& path);

}  // namespace truewatt
