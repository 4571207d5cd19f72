// Which records `compare` holds against which: two files, two commits, or two compilers or devices.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/command.h"
#include "definitions/record.h"

namespace gridmark {

struct SideFlags {
  std::string by = "id";
  std::string base_select;
  std::string new_select;
  std::string base_commit;
  std::string new_commit;

  // A selector implies --by model.
  bool by_model() const { return by == "model" || !base_select.empty() || !new_select.empty(); }
};

// Adds --by, --base-select, --new-select, --base-commit and --new-commit.
void AddSideFlags(CLI::App& command, SideFlags& flags);

// The records that a history, or a file of results in any format, has of `commit`. Without a
// commit, those are the last commit's of a history, and all of a file. Warnings are printed.
absl::StatusOr<std::vector<Record>> ReadSide(const std::string& path, const std::string& commit,
                                             const std::filesystem::path& repository);

struct ComparedSides {
  std::vector<Record> base;
  std::vector<Record> next;
  // BASE is a history whose last commits before `next` are the base, and `base` is empty.
  bool window_is_base = false;
};

// Reads both sides, and pairs them by model if the flags say so. An empty `next` repeats `base`,
// and then needs a flag. It is an error if the flags choose the same records twice.
absl::StatusOr<ComparedSides> ReadSides(const std::string& base, const std::string& next,
                                        const SideFlags& flags,
                                        const std::filesystem::path& repository);

}  // namespace gridmark
