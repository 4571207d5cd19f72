// What the package `gridmark` says of a case, on its way into a record. The runner and
// `gridmark.bench` share it.
#pragma once

#include "definitions/compile_target.h"
#include "definitions/program.h"
#include "definitions/record.h"
#include "support/status.h"

namespace gridmark {

// As the package calls them.
struct NamedBackend {
  const char* name;
  Backend backend;
};
inline constexpr NamedBackend kBackendsByName[] = {
    {"cuda", Backend::kCuda}, {"hip", Backend::kHip}, {"cpu", Backend::kCpu}};

struct PythonOutcome {
  std::string wrong;  // Why the result is wrong, if it is.
  // Absent if it was only loaded.
  std::optional<CheckSummary> check;
  std::optional<ErrorNorms> error_norms;
  // As in Program. Zero if the function does not say.
  int64_t flops = 0;
  int64_t bytes = 0;
  std::string precision;

  void AddTo(Record& record) const;

  // A program with nothing but this work.
  Program AsProgram() const { return {.flops = flops, .bytes = bytes, .precision = precision}; }
};
GM_DECLARE_JSON(PythonOutcome);

// How the measuring core in a Python times its work.
struct PythonTimer {
  std::string driver;
  std::string method;
  std::string warning;
};
GM_DECLARE_JSON(PythonTimer);

}  // namespace gridmark
