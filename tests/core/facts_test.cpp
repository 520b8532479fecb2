#include "core/formats/facts.hpp"

#include <gtest/gtest.h>

#include "core/base/error.hpp"

namespace truewatt {
namespace {

template <typename Value>
Value round_trip(const Facts& facts) {
  Value value;
  from_facts(facts, value);
  EXPECT_EQ(to_facts(value), facts);
  return value;
}

TEST(Facts, ADeviceKeepsEveryKey) {
  const auto gpu = round_trip<Device>({{"uuid", "GPU-1"},
                                       {"driver", "550.54"},
                                       {"nvml_index", "0"},
                                       {"max_limit_w", "412.5"},
                                       {"persistence", "off"},
                                       {"compute_mode", "exclusive-process"},
                                       {"mig3", "MIG-a MIG-b"},
                                       {"apart", "is a second view of gpu1"},
                                       {"includes_cpu", "yes"},
                                       {"colour", "green"}});
  EXPECT_EQ(gpu.identity.nvml_index, 0);
  EXPECT_EQ(gpu.limits.max_w, 412.5);
  EXPECT_EQ(gpu.persistence, false);
  EXPECT_EQ(gpu.compute_mode, ComputeMode::kExclusiveProcess);
  EXPECT_EQ(gpu.topology.mig_uuids.at(3), "MIG-a MIG-b");
  EXPECT_EQ(gpu.apart.value_or(Exclusion{}).other, "gpu1");
  EXPECT_EQ(gpu.labels, (Labels{{"colour", "green"}}));
}

TEST(Facts, AHostsNameMakesNoGlobalIdentity) {
  EXPECT_EQ(round_trip<Device>({{"uuid", "GPU-1"}}).identity.global_key(), "GPU-1");
  EXPECT_EQ(round_trip<Device>({{"uuid", "box-cpu0"}}).identity.global_key(), "");
  EXPECT_NE(round_trip<Device>({{"uuid", "GPU-box-cpu0"}, {"boot_id", "a"}}).identity.global_key(),
            round_trip<Device>({{"uuid", "GPU-box-cpu0"}, {"boot_id", "b"}}).identity.global_key());
}

TEST(Facts, HostPlanAndSelectionKeepEveryKey) {
  const auto host = round_trip<HostInfo>({{"hostname", "n1"},
                                          {"rank", "0"},
                                          {"ranks", "8"},
                                          {"clock_by_mpi", "asked"},
                                          {"clock_final_offset_s", "-0.25"},
                                          {"kernel", "6.1"}});
  EXPECT_EQ(host.launch.rank, 0);
  EXPECT_EQ(host.clock.at_finalize.offset_s, -0.25);
  EXPECT_EQ(round_trip<Plan>({{"sweep", "energy x delay"}, {"gpus", "0,2"}}).goal.objective, Objective::kEnergyDelay);
  EXPECT_EQ(round_trip<Selection>({{"gpu", "1,3"}, {"boundary", "facility"}, {"pue", "1.2"}}).gpus.size(), 2U);
}

TEST(Exclusion, EveryReasonSurvivesItsWords) {
  for (int i = 0; i <= static_cast<int>(Exclusion::Reason::kOther); ++i) {
    const auto reason = static_cast<Exclusion::Reason>(i);
    const Exclusion read = exclusion_from(describe(Exclusion{reason, "gpu7"})).value_or(Exclusion{{}, "none"});
    EXPECT_EQ(read.reason, reason);
    EXPECT_EQ(read.other, "gpu7");
  }
  EXPECT_FALSE(exclusion_from(""));
}

TEST(Selection, WhatIsGivenOverrulesWhatItWouldContradict) {
  const Selection recorded{{"0"}, Boundary::kFacility, {.pue = 1.2, .price_per_kwh = 0.3}};
  const Selection merged = merge({.boundary = Boundary::kCpu}, recorded);
  EXPECT_FALSE(merged.scaling.is_scaled());
  EXPECT_EQ(merged.scaling.price_per_kwh, 0.3);
  EXPECT_EQ(merge({}, recorded).boundary, Boundary::kFacility);
  EXPECT_THROW(merge({.boundary = Boundary::kFacility}, {}), UsageError);
}

}  // namespace
}  // namespace truewatt
