/* Usage: papi-user WORK EVENT...
 * Reads PAPI's events at the edges of the regions "high" (400 W) and "low" (150 W), three times each, in which it runs
 * the stand-in's WORK. For each edge it prints the time and the values. It also writes them to the trace scorep/, as
 * Score-P does with PAPI's counters: unsigned, accumulated, with "#" for a unit, and by its timer gettimeofday. */
#include <otf2/otf2.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kMostEvents = 8, kRegions = 6 };
enum { kEmpty, kHigh, kLow, kNode, kUnit, kFirstName };

static int event_set = PAPI_NULL;
static int events;

static void require(int status, const char* what) {
  if (status == PAPI_OK) return;
  fprintf(stderr, "%s: %s\n", what, PAPI_strerror(status));
  exit(3);
}

static uint64_t sample(OTF2_EvtWriter* writer) {
  long long read[kMostEvents];
  OTF2_Type types[kMostEvents];
  OTF2_MetricValue values[kMostEvents];
  struct timespec now;
  require(PAPI_read(event_set, read), "PAPI_read");
  clock_gettime(CLOCK_BOOTTIME, &now);
  printf("%lld.%09ld", (long long)now.tv_sec, now.tv_nsec);
  clock_gettime(CLOCK_REALTIME, &now);
  const uint64_t tick = now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
  for (int i = 0; i < events; ++i) {
    printf(" %lld", read[i]);
    types[i] = OTF2_TYPE_UINT64;
    values[i].unsigned_int = read[i];
  }
  printf("\n");
  OTF2_EvtWriter_Metric(writer, NULL, tick, 0, events, types, values);
  return tick;
}

static void draw(const char* work, const char* watts) {
  const pid_t child = fork();
  if (child == 0) _exit(execl(work, work, "0", watts, "0.7", NULL));
  waitpid(child, NULL, 0);
}

static void define(OTF2_GlobalDefWriter* all, char** names, uint64_t first, uint64_t last) {
  const char* strings[] = {"", "high", "low", "node", "#"};
  OTF2_MetricMemberRef members[kMostEvents];
  OTF2_GlobalDefWriter_WriteClockProperties(all, 1000000, first, last - first + 1, OTF2_UNDEFINED_TIMESTAMP);
  for (int i = 0; i < kFirstName + events; ++i)
    OTF2_GlobalDefWriter_WriteString(all, i, i < kFirstName ? strings[i] : names[i - kFirstName]);
  for (int i = 0; i < 2; ++i) {
    OTF2_GlobalDefWriter_WriteRegion(all, i, kHigh + i, kHigh + i, kEmpty, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER,
                                     OTF2_REGION_FLAG_NONE, kEmpty, 0, 0);
  }
  OTF2_GlobalDefWriter_WriteSystemTreeNode(all, 0, kNode, kNode, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  OTF2_GlobalDefWriter_WriteLocationGroup(all, 0, kEmpty, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                          OTF2_UNDEFINED_LOCATION_GROUP);
  OTF2_GlobalDefWriter_WriteLocation(all, 0, kEmpty, OTF2_LOCATION_TYPE_CPU_THREAD, 4 * kRegions, 0);
  for (int i = 0; i < events; ++i) {
    members[i] = i;
    OTF2_GlobalDefWriter_WriteMetricMember(all, i, kFirstName + i, kEmpty, OTF2_METRIC_TYPE_PAPI,
                                           OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0,
                                           kUnit);
  }
  OTF2_GlobalDefWriter_WriteMetricClass(all, 0, events, members, OTF2_METRIC_SYNCHRONOUS_STRICT,
                                        OTF2_RECORDER_KIND_CPU);
}

static OTF2_FlushType always_flush(void* data, OTF2_FileType type, OTF2_LocationRef location, void* by, bool final) {
  (void)data, (void)type, (void)location, (void)by, (void) final;
  return OTF2_FLUSH;
}

int main(int argc, char** argv) {
  events = argc - 2;
  if (events < 1 || events > kMostEvents || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) return 2;
  require(PAPI_create_eventset(&event_set), "PAPI_create_eventset");
  for (int i = 2; i < argc; ++i) require(PAPI_add_named_event(event_set, argv[i]), argv[i]);
  require(PAPI_start(event_set), "PAPI_start");

  const OTF2_FlushCallbacks flush = {always_flush, NULL};
  OTF2_Archive* archive = OTF2_Archive_Open("scorep", "traces", OTF2_FILEMODE_WRITE, 1 << 20, 1 << 22,
                                            OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
  OTF2_Archive_SetSerialCollectiveCallbacks(archive);
  OTF2_Archive_OpenEvtFiles(archive);
  OTF2_EvtWriter* writer = OTF2_Archive_GetEvtWriter(archive, 0);
  uint64_t first = 0;
  uint64_t last = 0;
  for (int i = 0; i < kRegions; ++i) {
    const uint64_t start = sample(writer);
    if (i == 0) first = start;
    OTF2_EvtWriter_Enter(writer, NULL, start, i % 2);
    draw(argv[1], i % 2 == 0 ? "400" : "150");
    last = sample(writer);
    OTF2_EvtWriter_Leave(writer, NULL, last, i % 2);
  }
  OTF2_Archive_CloseEvtWriter(archive, writer);
  OTF2_Archive_CloseEvtFiles(archive);
  define(OTF2_Archive_GetGlobalDefWriter(archive), argv + 2, first, last);
  return OTF2_Archive_Close(archive) == OTF2_SUCCESS ? 0 : 1;
}
