#pragma once

#include <cstdint>

namespace truewatt {

// docs/recordings.md describes the format. A change that older readers would misread needs a new version.
constexpr std::int64_t kRecordingApplicationId = 0x74727565;  // "true"
constexpr std::int64_t kRecordingVersion = 3;
constexpr std::int64_t kFirstVersionWithChecksums = 2;

constexpr const char* kRecordingSchema = R"sql(
CREATE TABLE facts (owner TEXT, key TEXT, value TEXT, PRIMARY KEY (owner, key)) WITHOUT ROWID;
CREATE TABLE arguments (position INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE devices (position INTEGER PRIMARY KEY, id TEXT, kind TEXT, name TEXT, parent TEXT, left_out TEXT);
CREATE TABLE channels (number INTEGER PRIMARY KEY, id TEXT, device TEXT, quantity TEXT, origin TEXT,
                       scale REAL, wrap_j REAL, poll_s REAL, model TEXT);
CREATE TABLE warnings (code TEXT, subject TEXT, observation TEXT, advice TEXT);
CREATE TABLE chunks (channel INTEGER, first_ns INTEGER, last_ns INTEGER, good INTEGER, failed INTEGER, data BLOB);
CREATE INDEX chunks_by_time ON chunks (channel, last_ns);
CREATE TABLE region_names (number INTEGER PRIMARY KEY, name TEXT, device TEXT, timing TEXT);
CREATE TABLE regions (data BLOB);
CREATE TABLE work (name TEXT, unit TEXT, amount REAL, PRIMARY KEY (name, unit)) WITHOUT ROWID;
CREATE TABLE events (kind TEXT, start_s REAL, end_s REAL, subject INTEGER, trial INTEGER, details TEXT);
CREATE TABLE requests (id TEXT, tenant TEXT, model TEXT, start_s REAL, first_token_s REAL, end_s REAL,
                       input_tokens REAL, cached_tokens REAL, output_tokens REAL, estimated INTEGER);
CREATE TABLE tail (data BLOB);
)sql";

// Owners of facts, besides "device:ID".
constexpr const char* kHostFacts = "host";
constexpr const char* kChoiceFacts = "choices";
constexpr const char* kRunFacts = "run";
// Facts of the run, which are 1 where they hold: the work was going on before it started; all its requests were noted.
constexpr const char* kJoinedFact = "joined";
constexpr const char* kProxyFact = "proxy";
// The fact under which a device keeps `ChannelUncertainty::age_s` for all its channels.
constexpr const char* kAgeFact = "age_reach_s";

}  // namespace truewatt
