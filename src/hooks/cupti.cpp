// Marks each CUDA kernel at the times that the GPU ran it. The CUDA driver loads this as it starts.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "hooks/cupti_api.hpp"
#include "marks/marks.hpp"

namespace truewatt::cupti {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{2} << 20U;
constexpr std::uint32_t kFlushEveryUs = 100'000;
constexpr std::uint32_t kMostGpus = 256;

Api api{};
bool on_our_clock = false;
pid_t profiled = 0;
std::atomic<bool> got_kernels = false;
std::atomic<std::uint32_t> gpu_of_ordinal[kMostGpus];

struct Driver {
  int (*device_count)(int*);
  int (*device_at)(int*, int);
  int (*uuid)(unsigned char*, int);
} driver{};

template <typename Function>
bool bind(void* library, Function*& function, const char* name) {
  function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

/// The program's own copy comes first, as two in one process would fight.
void* open_cupti() {
  if (const char* chosen = secure_getenv("TRUEWATT_CUPTI")) return dlopen(chosen, RTLD_NOW);
  const auto names = {"libcupti.so.13",   "libcupti.so.12",   "libcupti.so.11.8", "libcupti.so.11.7",
                      "libcupti.so.11.6", "libcupti.so.11.4", "libcupti.so"};
  for (const int mode : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW}) {
    for (const char* name : names) {
      if (void* library = dlopen(name, mode)) return library;
    }
  }
  for (const char* toolkit : std::initializer_list<const char*>{secure_getenv("CUDA_HOME"), "/usr/local/cuda"}) {
    for (const char* folder : {"lib64", "extras/CUPTI/lib64"}) {
      if (toolkit == nullptr) continue;
      char path[PATH_MAX];
      std::snprintf(path, sizeof path, "%s/%s/libcupti.so", toolkit, folder);
      if (void* library = dlopen(path, RTLD_NOW)) return library;
    }
  }
  return nullptr;
}

/// CUDA's numbers differ from process to process, so a GPU is named by its UUID. 0 if that is not known.
std::uint32_t gpu_at(std::uint32_t ordinal) {
  if (ordinal >= kMostGpus) return 0;
  int device = 0;
  unsigned char uuid[16] = {};
  if (gpu_of_ordinal[ordinal] == 0 && driver.device_at(&device, static_cast<int>(ordinal)) == 0 &&
      driver.uuid(uuid, device) == 0) {
    char text[64];
    int length = std::snprintf(text, sizeof text, "%s=GPU", marks::kOneGpu);
    for (int i = 0; i < 16; ++i)
      length +=
          std::snprintf(text + length, 4, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid[i]);
    gpu_of_ordinal[ordinal] = marks::place_of(text, static_cast<std::size_t>(length));
  }
  return gpu_of_ordinal[ordinal];
}

/// After the forced flush at exit, CUPTI may be gone.
bool flush_unless_ended(std::uint32_t flags) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static bool has_ended = false;
  pthread_mutex_lock(&mutex);
  const bool flushes = !has_ended;
  if (flushes) api.flush_all(flags);
  // While kernels come, the next count as lost until a flush shows otherwise. A sudden end then leaves that standing.
  static bool counts_as_lost = false;
  const bool is_at_work = got_kernels.exchange(false) && flags != kFlushForced && flushes;
  if (std::exchange(counts_as_lost, is_at_work) != is_at_work) marks::report_lost(is_at_work ? 2 : -2);
  has_ended = has_ended || flags == kFlushForced;
  pthread_mutex_unlock(&mutex);
  return flushes;
}

/// The driver answers neither while it loads us nor, perhaps, by the time of the last flush. CUPTI's own periodic flush
/// hands over only full buffers, and a process may end without running its exit handlers.
void* learn_gpus_and_flush(void* /*unused*/) {
  int count = 0;
  for (int tries = 0; tries < 12000 && driver.device_count(&count) != 0; ++tries) usleep(5000);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpu_at(static_cast<std::uint32_t>(ordinal));
  while (true) {
    usleep(kFlushEveryUs);
    if (!flush_unless_ended(0)) return nullptr;
  }
}

void start_thread() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_t thread{}; pthread_create(&thread, nullptr, learn_gpus_and_flush, nullptr) == 0) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *most_records = 0;
}

void take_buffer(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/, std::size_t used) {
  std::int64_t offset_ns = 0;
  if (std::uint64_t theirs = 0; !on_our_clock && api.timestamp(&theirs) == kSuccess)
    offset_ns = marks::clock_ns() - static_cast<std::int64_t>(theirs);
  std::size_t lost = 0;
  api.dropped_records(context, stream, &lost);
  for (Kernel* kernel = nullptr; api.next_record(buffer, used, &kernel) == kSuccess;) {
    if (kernel->kind != kConcurrentKernel) continue;
    got_kernels = true;
    const std::uint32_t gpu = gpu_at(kernel->device);
    if (gpu == 0 || kernel->name == nullptr || kernel->start_ns == 0 || kernel->end_ns < kernel->start_ns) {
      ++lost;
      continue;
    }
    marks::mark_span(marks::place_of(kernel->name, strnlen(kernel->name, marks::kLongestText)), gpu,
                     static_cast<std::int64_t>(kernel->start_ns) + offset_ns,
                     static_cast<std::int64_t>(kernel->end_ns) + offset_ns);
  }
  marks::report_lost(2 * static_cast<std::int64_t>(lost));
  std::free(buffer);
}

bool bind_all(void* library) {
  void* cuda = dlopen("libcuda.so.1", RTLD_NOW);
  bind(library, api.register_clock, "cuptiActivityRegisterTimestampCallback");
  return bind(library, api.subscribe, "cuptiSubscribe") &&
         bind(library, api.register_callbacks, "cuptiActivityRegisterCallbacks") &&
         bind(library, api.timestamp, "cuptiGetTimestamp") && bind(library, api.enable, "cuptiActivityEnable") &&
         bind(library, api.next_record, "cuptiActivityGetNextRecord") &&
         bind(library, api.dropped_records, "cuptiActivityGetNumDroppedRecords") &&
         bind(library, api.flush_all, "cuptiActivityFlushAll") && bind(cuda, driver.device_count, "cuDeviceGetCount") &&
         bind(cuda, driver.device_at, "cuDeviceGet") && bind(cuda, driver.uuid, "cuDeviceGetUuid");
}

void start() {
  if (!bind_all(open_cupti())) {
    marks::report_failure("libcupti was not found: put it on LD_LIBRARY_PATH, or its path in TRUEWATT_CUPTI");
    return;
  }
  // Only this call tells a second profiler that there is a first.
  void* subscriber = nullptr;
  Status status = api.subscribe(
      &subscriber, [](void*, int, std::uint32_t, const void*) {}, nullptr);
  on_our_clock = status == kSuccess && api.register_clock != nullptr &&
                 api.register_clock([] { return static_cast<std::uint64_t>(marks::clock_ns()); }) == kSuccess;
  if (status == kSuccess) status = api.register_callbacks(give_buffer, take_buffer);
  if (status == kSuccess) status = api.enable(kConcurrentKernel);
  if (status != kSuccess) {
    char text[160];
    std::snprintf(text, sizeof text, "CUPTI refused with error %d: %s", status,
                  status == kAnotherProfiler ? "another profiler is attached"
                  : status == kNoPermission  ? "the driver keeps profiling for administrators"
                                             : "check that its version suits the driver's");
    marks::report_failure(text);
    return;
  }
  start_thread();
  profiled = getpid();
  std::atexit([] {
    if (getpid() == profiled) flush_unless_ended(kFlushForced);  // a forked child has none of CUPTI's threads
  });
}

}  // namespace
}  // namespace truewatt::cupti

// NOLINTNEXTLINE(readability-identifier-naming): NVIDIA's name
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  static std::atomic<bool> started = false;
  if (truewatt::marks::active() && !started.exchange(true)) truewatt::cupti::start();
  return 1;  // the program runs, whatever became of us
}
