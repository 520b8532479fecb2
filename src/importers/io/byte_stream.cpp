#include "importers/io/byte_stream.hpp"
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

class FileBytes final : public ByteStream {
 public:
  FileBytes(const std::string& path, std::string name)
      : name_(std::move(name)),
        file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"),
              path == "-" ? [](std::FILE*) { return 0; } : std::fclose) {
    if (!file_)
      throw Error(fmt::format("cannot open {}: {}", name_, std::strerror(errno)), "check the path and its permissions");
  }

  std::size_t read(std::span<char> out) override {
    const std::size_t count = std::fread(out.data(), 1, out.size(), file_.get());
    if (std::ferror(file_.get()) != 0)
      throw Error(fmt::format("cannot read {}: {}", name_, std::strerror(errno)), "give the path of a readable file");
    return count;
  }

 private:
  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// Some bytes, and then perhaps a stream.
class HeldBytes final : public ByteStream {
 public:
  HeldBytes(std::string bytes, std::unique_ptr<ByteStream> rest) : bytes_(std::move(bytes)), rest_(std::move(rest)) {}

  std::size_t read(std::span<char> out) override {
    const std::size_t count = bytes_.copy(out.data(), out.size(), at_);
    at_ += count;
    return count + (rest_ && count < out.size() ? rest_->read(out.subspan(count)) : 0);
  }
  [[nodiscard]] bool was_cut() const override { return rest_ && rest_->was_cut(); }

 private:
  std::string bytes_;
  std::size_t at_ = 0;
  std::unique_ptr<ByteStream> rest_;
};

class Unpacker : public ByteStream {
 public:
  Unpacker(std::unique_ptr<ByteStream> source, std::string name) : source_(std::move(source)), name_(std::move(name)) {}

  std::size_t read(std::span<char> out) final {
    const std::size_t wanted = out.size();
    while (!out.empty()) {
      if (waiting_.empty()) {
        waiting_ = std::span(buffer_).first(source_->read(buffer_));
        packed_ += waiting_.size();
      }
      const bool is_at_end = waiting_.empty();
      const std::size_t room = out.size();
      if (!step(waiting_, out)) throw Error(name_ + ": the compressed data are damaged", "copy the file again");
      if (is_at_end && out.size() == room) break;
    }
    unpacked_ += wanted - out.size();
    // Real logs shrink some 10 to 50 times.
    constexpr std::size_t kAlwaysAllowed = std::size_t{64} << 20U;
    constexpr std::size_t kMostRatio = 500;
    if (unpacked_ > std::max(kAlwaysAllowed, kMostRatio * packed_)) {
      throw Error(name_ + ": it unpacks to more than the limit of 64 MiB or 500 times its size, whichever is larger",
                  "if it is a real log, unpack it into a pipe, and give - as the file");
    }
    return wanted - out.size();
  }
  [[nodiscard]] bool was_cut() const final { return is_midway; }

 protected:
  /// Takes from the front of `in` and fills the front of `out`. False if the data are damaged.
  virtual bool step(std::span<char>& in, std::span<char>& out) = 0;
  bool is_midway = false;

 private:
  std::unique_ptr<ByteStream> source_;
  std::string name_;
  std::string buffer_ = std::string(std::size_t{1} << 15U, '\0');
  std::span<char> waiting_;
  std::size_t packed_ = 0;
  std::size_t unpacked_ = 0;
};

class Gunzip final : public Unpacker {
 public:
  Gunzip(std::unique_ptr<ByteStream> source, std::string name) : Unpacker(std::move(source), std::move(name)) {
    constexpr int kWithGzipHeader = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

 private:
  bool step(std::span<char>& in, std::span<char>& out) override {
    while (!is_midway && !in.empty() && in.front() == 0) in = in.subspan(1);  // padding after a member
    if (!is_midway && in.empty()) return true;
    stream_.next_in = reinterpret_cast<Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    in = in.last(stream_.avail_in);
    out = out.last(stream_.avail_out);
    is_midway = status != Z_STREAM_END;
    return status == Z_STREAM_END ? inflateReset(&stream_) == Z_OK : status == Z_OK || status == Z_BUF_ERROR;
  }

  z_stream stream_{};
};

class Unzstd final : public Unpacker {
 public:
  using Unpacker::Unpacker;

 private:
  bool step(std::span<char>& in, std::span<char>& out) override {
    if (!is_midway && in.empty()) return true;
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    is_midway = status != 0;
    return ZSTD_isError(status) == 0;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<ByteStream> file_bytes(const std::string& path, const std::string& name) {
  return std::make_unique<FileBytes>(path, name);
}

std::unique_ptr<ByteStream> memory_bytes(std::string bytes) {
  return std::make_unique<HeldBytes>(std::move(bytes), nullptr);
}

std::unique_ptr<ByteStream> preceded_by(std::string bytes, std::unique_ptr<ByteStream> rest) {
  return std::make_unique<HeldBytes>(std::move(bytes), std::move(rest));
}

std::string name_of_file(const std::string& path) { return path == "-" ? "standard input" : printable(path); }

std::unique_ptr<ByteStream> unpacked(std::unique_ptr<ByteStream> source, const std::string& name) {
  std::string magic(4, '\0');
  magic.resize(source->read(magic));
  auto whole = std::make_unique<HeldBytes>(magic, std::move(source));
  if (magic.starts_with("\x1f\x8b")) return std::make_unique<Gunzip>(std::move(whole), name);
  if (magic == "\x28\xb5\x2f\xfd") return std::make_unique<Unzstd>(std::move(whole), name);
  return whole;
}

}  // namespace truewatt
