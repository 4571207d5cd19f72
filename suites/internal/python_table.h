// The model tables that have `python` or `problem`.
#pragma once

#include "definitions/python_case.h"
#include "suites/internal/tables.h"

namespace gridmark::internal {

// The keys that only such tables have.
inline constexpr std::array kPythonModelKeys = {"python",   "params", "files", "problem",
                                                "solution", "rtol",   "atol"};

bool IsPythonTable(const Node& table);

// As ParseModels.
absl::StatusOr<Declaration<Model>> ParsePythonModels(const Node& table, int64_t& room,
                                                     std::vector<std::string>& warnings);

// The table that a command line's FILE.py:FUNCTION or problem folder stands for. Empty for others.
std::optional<Node> PythonTableFor(const std::filesystem::path& path);

}  // namespace gridmark::internal
