// What the commands that read results share.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/command.h"
#include "definitions/record.h"

namespace gridmark {

// Adds --repo.
void AddRepositoryFlag(CLI::App& command, std::filesystem::path& repository);

// The records of all the files, in order. Warnings are printed.
absl::StatusOr<std::vector<Record>> ReadResultFiles(const std::vector<std::string>& files);

// Writes `text` to `file`, or to standard output if that is empty or "-". None of `inputs` is
// overwritten. A link, a device or a pipe is written through, and not replaced.
absl::Status WriteOutput(const std::filesystem::path& file, const std::string& text,
                         const std::vector<std::string>& inputs);

}  // namespace gridmark
