// Parsers of a suite's tables. Each takes its name from the node's key.
#pragma once

#include "suites/suite.h"
#include "support/json.h"
#include "support/table_reader.h"

namespace gridmark::internal {

// A value for a Python program. JSON has no infinity and no NaN, so those are {"float": "inf"}.
Json JsonOfNode(const Node& node);

// The keys `id` and `family_id`, which every kind of leaf has.
class LeafIdentity {
 public:
  LeafIdentity(TableReader& reader, const Node& table, absl::string_view kind);

  // The ID of the leaf that `values` tells apart from the table's others.
  std::string Id(absl::string_view values = {}) const;
  bool is_pinned() const { return !pinned_id_.empty(); }

  // Refuses a pinned ID for several leaves.
  template <typename T>
  absl::StatusOr<Declaration<T>> Declare(Leaves<T> leaves) const {
    GM_RETURN_IF_ERROR(CheckCount(leaves.size()));
    return Declaration<T>{table_, is_pinned() ? "" : family_id_, std::move(leaves)};
  }

 private:
  absl::Status CheckCount(size_t leaves) const;

  const Node& table_;
  absl::string_view kind_;
  std::string pinned_id_;
  std::string family_id_;
};

// Takes the size of the family from `room`, and refuses one that does not fit before building it.
absl::StatusOr<Declaration<Model>> ParseModels(const Node& table, int64_t& room,
                                               std::vector<std::string>& warnings);

// The same for a table that has a `source`.
absl::StatusOr<Declaration<Model>> ParseKernelModels(const Node& table, int64_t& room,
                                                     std::vector<std::string>& warnings);

// A model's `import`: one command, or a list of them.
absl::Status ParseImport(const Node& node, ModelFile& file);

// `options`, with those that the table sets replaced.
absl::StatusOr<CompileOptions> ParseOptions(const Node& table, CompileOptions options);

absl::StatusOr<CompilerSpec> ParseCompiler(const Node& table);
absl::StatusOr<Declaration<CompileConfig>> ParseCompile(const Node& table, const Suite& suite);
absl::StatusOr<Declaration<ExecutionConfig>> ParseExecution(const Node& table);
absl::StatusOr<Declaration<InputData>> ParseInputs(const Node& table);

// Adds the execution config and the inputs called "default", unless the suite declares them.
absl::Status DeclareDefaults(Suite& suite);

// The suite's other tables must be in place.
absl::Status AddBenchmarks(const std::vector<Node>& tables, const std::vector<Node>& group_tables,
                           Suite& suite);

// LoadSuiteFile, but the suite need have no benchmark.
absl::StatusOr<Suite> ReadSuiteTables(const std::filesystem::path& path,
                                      const std::vector<std::string>& device_folders);

}  // namespace gridmark::internal
