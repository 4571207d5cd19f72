#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gridmark::codegen {

// For --dump-ir: a tool's files go to a folder that lasts, and its command is noted.
struct KeptRuns {
  std::filesystem::path folder;
  std::vector<std::vector<std::string>>* commands;

  // A second try on a rewritten input has the same command, and is noted once.
  void Note(const std::vector<std::string>& command) const {
    if (commands->empty() || commands->back() != command) commands->push_back(command);
  }
};

}  // namespace gridmark::codegen
