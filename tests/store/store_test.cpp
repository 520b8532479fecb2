#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "store/recording_writer.hpp"
#include "store/sample_codec.hpp"

namespace truewatt {
namespace {

TEST(SampleCodec, GivesBackAnyCounts) {
  EXPECT_TRUE(rc::check([](std::vector<std::int64_t> counts) {
    counts.push_back(RawSample::kFailed);
    std::vector<RawSample> samples;
    for (const std::int64_t count : counts) samples.push_back({3, count / 2, count, count / 3});
    const auto back = decode_samples(decompress(compress(encode_samples(samples))).value()).value();
    RC_ASSERT(std::ranges::equal(samples, back, [](const RawSample& a, const RawSample& b) {
      return a.channel == b.channel && a.read_ns == b.read_ns && a.count == b.count && a.age_ns == b.age_ns;
    }));
  }));
}

TEST(SampleCodec, NoticesDamage) {
  std::string frame = compress(std::string(500, 'x') + "readings");
  frame[frame.size() - 6] ^= 1;
  EXPECT_FALSE(decompress(frame));
  EXPECT_FALSE(decode_samples("\x02\x80"));
}

TEST(Recording, ReadsAnyRangeAcrossChunksAndTheUnsealedTail) {
  constexpr std::int64_t kSamples = 100'000;
  RecordingWriter writer("", false,
                         {.devices = {{"gpu0"}}, .channels = {{.id = "gpu0/power", .device = "gpu0", .scale = 0.5}}});
  writer.note_run_fact("start_ns", 0);
  std::vector<RawSample> batch;
  for (std::int64_t i = 0; i < kSamples; ++i) {
    batch.push_back({0, i * 1'000'000, i == 7 ? RawSample::kFailed : i});
    if (batch.size() == 1000) writer.commit(std::exchange(batch, {}));
  }
  const Track track = writer.read().tracks.at(0);
  EXPECT_EQ(track.failed_reads, 1U);
  std::size_t scanned = 0;
  track.series->scan(kAllTime, [&](const Sample&) { ++scanned; });
  EXPECT_EQ(scanned, kSamples - 1);
  for (const int first : {100, 32'999, 33'000, 98'990}) {
    const Samples part = track.series->read({(first + 0.5) * 1e-3, (first + 20.5) * 1e-3});
    ASSERT_EQ(part.size(), 22U);
    EXPECT_DOUBLE_EQ(part.front().value, 0.5 * first);
  }
}

}  // namespace
}  // namespace truewatt
