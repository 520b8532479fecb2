#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/base/error.hpp"
#include "store/scratch_file.hpp"
#include "store/sqlite.hpp"

namespace truewatt {

/// Where a growing recording lives: at the path that was asked for, else in a scratch file, else in memory. It moves
/// when its place fails. Hold the database's mutex around each call.
class RecordingFile {
 public:
  /// An empty `path` asks for a scratch file. The database starts empty. Throws an Error.
  RecordingFile(const std::string& path, bool replace);
  /// Removes a recording that was never kept.
  ~RecordingFile();
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;

  [[nodiscard]] const std::shared_ptr<SharedDatabase>& shared() const { return shared_; }
  /// From now on the file is worth having. Only now may one that it replaces be given up.
  void keep() { is_kept_ = true; }
  /// Moves to the best place that works, passing over as many as there were `earlier_tries` at this write. Returns
  /// whether the content came along; if not, the database is empty. Throws `failure` once no place is left.
  bool move_after(const Error& failure, std::size_t earlier_tries);
  /// Moves to the path that was asked for, if that has come free.
  void return_if_possible();
  /// Leaves a single file at that path, or else where `misplacement` says.
  void finish();
  /// What went wrong with the file on the way; empty if nothing did.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  /// After `finish`: why it is not at the path that was asked for, and where it is.
  [[nodiscard]] const std::optional<Error>& misplacement() const { return misplacement_; }
  /// After `finish`: makes a scratch file last, and returns its name. Empty if there is none.
  std::string preserve_scratch(ScratchFile::Keep how_long);
  void remove_scratch() { scratch_.reset(); }

 private:
  enum class Place { kPath, kScratch, kMemory };
  enum class Content { kCopy, kNone };
  [[nodiscard]] bool path_is_ours() const;
  [[nodiscard]] bool is_intact() const;
  void move_to_path(Content content);
  void move_to_scratch(const std::string& folder, Content content);
  [[nodiscard]] Database fill(const std::string& file, const std::string& name, Content content) const;

  std::filesystem::path path_;
  std::string name_;
  std::shared_ptr<SharedDatabase> shared_;
  Place place_ = Place::kMemory;
  Descriptor
      replaceable_;  // the file at the path that is ours, or was given up; open, so that its number is not reused
  std::unique_ptr<ScratchFile> scratch_;
  bool is_kept_ = false;
  bool may_return_ = true;
  std::string trouble_;
  std::optional<Error> misplacement_;
};

}  // namespace truewatt
