#pragma once

#include <filesystem>

#include "core/data/host_info.hpp"
#include "tune/plant.hpp"

namespace truewatt {

// The ranks of a job share one tuner, through small files in the job's folder. Rank 0 writes a numbered order for each
// stretch. Each other rank applies its part, and answers with that number and its power since.

/// All ranks' devices, as rank 0 sees them.
class Team final : public Plant {
 public:
  /// Waits for every rank to tell its devices. Throws an Error.
  Team(Plant& own, const std::filesystem::path& folder, const LaunchInfo& launch);
  /// Sends the others back to what they found.
  ~Team() override;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  [[nodiscard]] Rungs deepest() const override { return deepest_; }
  bool apply(const Rungs& setting) override;
  [[nodiscard]] std::optional<double> watts(Interval time) override;
  [[nodiscard]] double settling_s() const override;
  [[nodiscard]] double response_s() const override { return response_s_; }
  [[nodiscard]] Words describe(const Rungs& setting) const override;
  /// Of the other ranks, so far.
  [[nodiscard]] double others_joules() const;

 private:
  void send(const Rungs& setting);
  [[nodiscard]] Rungs part_of(const Rungs& setting, std::size_t rank) const;

  Plant& own_;
  std::filesystem::path folder_;
  Rungs deepest_;
  std::vector<std::size_t> first_device_;  // of each rank, and then their number
  double response_s_;
  double settling_s_;
  std::int64_t order_;
};

/// Any other rank.
class TeamMember {
 public:
  /// Tells rank 0 its devices. Throws an Error.
  TeamMember(Plant& own, std::filesystem::path folder, int rank);
  /// Follows the latest order. If there has been none for long, it goes back to what it found.
  void follow(double now, double joules);

 private:
  void answer(std::optional<double> watts, double joules);

  Plant& own_;
  std::filesystem::path folder_;
  int rank_;
  std::int64_t order_ = 0;
  bool has_refused_ = false;
  double ordered_at_ = 0;
  double settled_at_ = 0;
  double answered_at_ = 0;
  Rungs setting_;
};

}  // namespace truewatt
