// Usage: nvtx-user [SECONDS | payload]
// A program that knows NVTX, through NVIDIA's own headers, and nothing of truewatt.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <nvtx3/nvtx3.hpp>
#include <string>
#include <thread>

#include "../marks/kernels.hpp"
#include "hooks/nvtx_api.hpp"

namespace ours = truewatt::nvtx;
static_assert(sizeof(ours::Attributes) == sizeof(nvtxEventAttributes_t));
static_assert(offsetof(ours::Attributes, message_type) == offsetof(nvtxEventAttributes_t, messageType));
static_assert(offsetof(ours::Attributes, message) == offsetof(nvtxEventAttributes_t, message));

namespace {

struct Solver {
  static constexpr const char* name = "solver";
};
struct Sweep {
  static constexpr const char* message = "sweep";
};

void push_and_pop(const char* name) {
  nvtxRangePushA(name);
  nvtxRangePop();
}

int every_kind_of_range() {
  for (int i = 0; i < 3; ++i) push_and_pop(("aten::mm, seq = " + std::to_string(i) + ", op_id = 7").c_str());
  push_and_pop("aten::mm, seq=9");
  push_and_pop("batch = 4");
  push_and_pop(nullptr);
  const int outer = nvtxRangePushW(L"gr\u00f6\u00dfe");
  const int inner = nvtxRangePushA("inner");
  nvtxRangePop();
  nvtxRangePop();
  const int stray = nvtxRangePop();
  const nvtxRangeId_t id = nvtxRangeStartA("across threads");
  std::thread([id] { nvtxRangeEnd(id); }).join();
  const nvtx3::scoped_range_in<Solver> range{nvtx3::registered_string_in<Solver>::get<Sweep>()};
  return outer == 0 && inner == 1 && stray < 0 ? 0 : 3;
}

/// As NCCL opens and closes its ranges.
int ranges_with_payloads() {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("nccl");
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                   .size = sizeof attributes,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message = {.ascii = "init"}};
  const nvtxPayloadData_t payload{NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof attributes, &attributes};
  nvtxDomainRangePushEx(domain, &attributes);
  nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payload, 1), &payload, 1);
  return nvtxRangePopPayload(domain, &payload, 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return every_kind_of_range();
  if (std::string(argv[1]) == "payload") return ranges_with_payloads();
  kernels(std::atof(argv[1]), 0, nvtxRangePushA, [](const char*) { nvtxRangePop(); });
}
