// Compares two builds' code without running it. docs/diff.md explains it.
#pragma once

#include "experiments/code/assess_kernel.h"

namespace gridmark {

struct KernelDiff : KernelAssessment {
  // One is null for a kernel that was added or removed.
  std::shared_ptr<const KernelProfile> base;
  std::shared_ptr<const KernelProfile> next;
  int rank = 0;  // From 1, in the order in which to time them. Zero if it is the same, or removed.

  const KernelProfile& newest() const { return next != nullptr ? *next : *base; }
  // On both sides, and not the same.
  bool IsAffected() const { return assessment <= CodeAssessment::kChanged; }
};

// The sum of a metric over the affected kernels.
struct MetricTotal {
  const KernelMetric* metric = nullptr;
  int64_t before = 0;
  int64_t after = 0;
  int rose = 0;  // In how many kernels.
  int fell = 0;
};

// A generation that failed on either side.
struct CompileFailure {
  std::string name;
  std::optional<std::string> base_error;
  std::optional<std::string> new_error;

  bool IsNew() const { return new_error && !base_error; }
};

// Of a generation that compiled on both sides.
struct CompileTimeChange {
  std::string name;
  double before_ns = 0;
  double after_ns = 0;
  bool cached = false;  // Either time is that of an earlier compilation.
};

struct CodeDiff {
  int Count(CodeAssessment assessment) const;
  std::vector<MetricTotal> Totals() const;
  // The sums, with no name. Nothing unless both sides are bundles.
  std::optional<CompileTimeChange> TotalCompileTime() const;

  // By assessment, and then by rank. Those of a generation that failed on one side are left out.
  std::vector<KernelDiff> kernels;
  std::vector<CompileFailure> failures;
  std::vector<CompileTimeChange> compile_times;  // The largest growth first.
  std::vector<std::string> warnings;
};

CodeDiff DiffCode(CodeSide base, CodeSide next);

struct DiffGate {
  enum class Level { kNever, kWorse, kChanged };

  Level fails_on = Level::kWorse;
  std::optional<double> compile_limit;  // How much the total compile time may grow, as a fraction.
};

// Why it fails the gate. Empty if it passes. A new compile failure fails at any level but kNever,
// and so does a comparison in which no kernel is on both sides.
std::vector<std::string> GateProblems(const CodeDiff& diff, const DiffGate& gate);

}  // namespace gridmark
