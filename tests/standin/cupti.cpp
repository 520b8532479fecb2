// A stand-in for libcupti, built against NVIDIA's headers. It gives a record of each kernel of the stand-in CUDA
// driver. STANDIN_CUPTI_STATUS is what enabling returns; with STANDIN_CUPTI_WALL set, it keeps to the wall clock.
#include <cupti.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <vector>

#include "hooks/cupti_api.hpp"
#include "true_power.hpp"

namespace {

namespace ours = truewatt::cupti;

template <typename... Theirs>
constexpr bool kSameLayout = ((offsetof(Theirs, start) == offsetof(ours::Kernel, start_ns) &&
                               offsetof(Theirs, end) == offsetof(ours::Kernel, end_ns) &&
                               offsetof(Theirs, deviceId) == offsetof(ours::Kernel, device) &&
                               offsetof(Theirs, name) == offsetof(ours::Kernel, name)) &&
                              ...);
static_assert(kSameLayout<CUpti_ActivityKernel4, CUpti_ActivityKernel5, CUpti_ActivityKernel6, CUpti_ActivityKernel7,
                          CUpti_ActivityKernel8, CUpti_ActivityKernel9, CUpti_ActivityKernel10>);
static_assert(ours::kConcurrentKernel == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
static_assert(ours::kFlushForced == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
static_assert(ours::kNoPermission == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
static_assert(ours::kAnotherProfiler == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);

using Record = CUpti_ActivityKernel10;

CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
CUpti_TimestampCallbackFunc timestamp = [] {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
};
std::vector<Record> records;
std::mutex records_mutex;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's names
extern "C" void standin_kernel_ran(const char* name, int ordinal, double start, double seconds) {
  const std::lock_guard lock(records_mutex);
  Record& record = records.emplace_back();
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.start = timestamp() + static_cast<std::int64_t>(1e9 * (start - standin::now()));
  record.end = record.start + static_cast<std::uint64_t>(1e9 * seconds);
  record.deviceId = static_cast<std::uint32_t>(ordinal);
  record.name = name;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  request_buffer = request;
  complete_buffer = complete;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (std::getenv("STANDIN_CUPTI_WALL") != nullptr) return CUPTI_ERROR_NOT_SUPPORTED;
  timestamp = clock;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetTimestamp(std::uint64_t* now) {
  *now = timestamp();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) {
  const char* status = std::getenv("STANDIN_CUPTI_STATUS");
  return static_cast<CUptiResult>(status == nullptr ? 0 : std::atoi(status));
}
CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, CUpti_Activity** record) {
  std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(Record);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped) {
  *dropped = 0;
  return CUPTI_SUCCESS;
}
// cupti_callbacks.h: there is one subscriber at a time.
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*) {
  return std::getenv("STANDIN_CUPTI_TAKEN") != nullptr ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t) {
  const std::lock_guard lock(records_mutex);
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  std::size_t most = 0;
  request_buffer(&buffer, &size, &most);
  // cupti_activity.h: only records that are complete come back.
  const auto running = std::ranges::find_if(records, [](const Record& record) { return record.end > timestamp(); });
  const std::size_t used = static_cast<std::size_t>(running - records.begin()) * sizeof(Record);
  if (used > size) std::abort();
  std::copy(records.begin(), running, reinterpret_cast<Record*>(buffer));
  records.erase(records.begin(), running);
  complete_buffer(nullptr, 0, buffer, size, used);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
