#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/series.hpp"

namespace truewatt {

/// Four zigzag varints a sample: the changes of channel, read time and count from the sample before, and the age.
std::string encode_samples(std::span<const RawSample> samples);
/// Nothing if the bytes are damaged.
std::optional<std::vector<RawSample>> decode_samples(std::string_view bytes);

/// One zstd frame with a checksum.
std::string compress(std::string_view bytes);
/// Nothing if the frame is damaged, or holds more than `longest` bytes.
std::optional<std::string> decompress(std::string_view frame, std::size_t longest = 64U << 20U);

}  // namespace truewatt
