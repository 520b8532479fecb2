#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace truewatt {

class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Fills `out`, unless the end comes first. Returns how many bytes it gave. Throws an Error.
  virtual std::size_t read(std::span<char> out) = 0;
  /// Whether compressed data ended before they were complete.
  [[nodiscard]] virtual bool was_cut() const { return false; }
};

std::string name_of_file(const std::string& path);
/// "-" is standard input. `name` is for messages. Throws an Error.
std::unique_ptr<ByteStream> file_bytes(const std::string& path, const std::string& name);
std::unique_ptr<ByteStream> memory_bytes(std::string bytes);
/// Gives back what has been read of a stream.
std::unique_ptr<ByteStream> preceded_by(std::string bytes, std::unique_ptr<ByteStream> rest);
/// Unpacks gzip and zstd as it goes, and passes anything else through.
std::unique_ptr<ByteStream> unpacked(std::unique_ptr<ByteStream> source, const std::string& name);

}  // namespace truewatt
