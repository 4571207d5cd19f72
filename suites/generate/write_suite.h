// Cases as the text of an ordinary suite file, which people can read, edit and lock.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "definitions/model.h"
#include "definitions/weights.h"
#include "support/status.h"

namespace gridmark {

struct GeneratedCase {
  // A generated operation. Its table is named after the operation, so its ID depends on its shape
  // alone, whatever it was generated from.
  ModelSource shape;
  // Or else the text of a model in MLIR, and the name of its table and its file.
  std::string mlir = {};
  std::string name = {};
  CaseWeights weights = {};
  std::string comment = {};  // Written beside it.
};

// `key` as TOML spells it, with quotes only if it needs them.
std::string TomlKey(const std::string& key);

// Equal cases become the first of them, with the sum of their weights.
std::vector<GeneratedCase> MergeEqualCases(std::vector<GeneratedCase> cases);

// The case of an MLIR file that WriteGeneratedSuite() wrote, without its weights. Such a file's
// name ends in the start of its text's hash, so any other file, or an edited one, gives nothing.
std::optional<GeneratedCase> ReadUneditedCase(const std::filesystem::path& file);

// Refuses a name that does not end in .toml, and a file that WriteGeneratedSuite() did not write.
absl::Status CheckGeneratedSuitePath(const std::filesystem::path& path);

// Writes the cases as a list of models, which any command places on devices as it would a file.
// MLIR files go to a folder that is named after the suite, from which those of an earlier call are
// removed unless they were edited. `heading` becomes a comment at the top,
// and `tables` is TOML for the end. There must be a case, and no two may be equal.
absl::Status WriteGeneratedSuite(const std::filesystem::path& path,
                                 const std::vector<GeneratedCase>& cases,
                                 const std::string& heading, const std::string& tables = {});

}  // namespace gridmark
