#include "store/sample_codec.hpp"

#include <zstd.h>

#include <array>
#include <cstdint>
#include <memory>
#include <new>

namespace truewatt {
namespace {

// Differences wrap around in unsigned arithmetic, so that any two counts have one.
using Fields = std::array<std::uint64_t, 4>;

void put(std::string& out, std::uint64_t difference) {
  std::uint64_t bits = (difference << 1U) ^ (0 - (difference >> 63U));
  for (; bits >= 0x80; bits >>= 7U) out += static_cast<char>(bits | 0x80U);
  out += static_cast<char>(bits);
}

inline std::optional<std::uint64_t> take(std::string_view& bytes) {
  std::uint64_t bits = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    bits |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return (bits >> 1U) ^ (0 - (bits & 1U));
  }
  return std::nullopt;
}

}  // namespace

std::string encode_samples(std::span<const RawSample> samples) {
  std::string out;
  Fields before{};
  for (const RawSample& sample : samples) {
    const Fields now{static_cast<std::uint64_t>(sample.channel), static_cast<std::uint64_t>(sample.read_ns),
                     static_cast<std::uint64_t>(sample.count), static_cast<std::uint64_t>(sample.age_ns)};
    for (std::size_t i = 0; i < now.size(); ++i) put(out, now[i] - before[i]);
    before = {now[0], now[1], now[2], 0};
  }
  return out;
}

std::optional<std::vector<RawSample>> decode_samples(std::string_view bytes) {
  std::vector<RawSample> samples;
  samples.reserve(bytes.size() / std::tuple_size_v<Fields>);
  for (Fields now{}; !bytes.empty(); now[3] = 0) {
    for (std::uint64_t& field : now) {
      const auto difference = take(bytes);
      if (!difference) return std::nullopt;
      field += *difference;
    }
    samples.push_back({static_cast<int>(now[0]), static_cast<std::int64_t>(now[1]), static_cast<std::int64_t>(now[2]),
                       static_cast<std::int64_t>(now[3])});
  }
  return samples;
}

std::string compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  frame.resize(size);
  return frame;
}

std::optional<std::string> decompress(std::string_view frame, std::size_t longest) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > longest) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size()) != size) return std::nullopt;
  return bytes;
}

}  // namespace truewatt
