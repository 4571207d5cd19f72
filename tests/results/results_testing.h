// Made-up records.
#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "results/compare/compare.h"
#include "tests/testing/testing.h"

namespace gridmark {

inline Record Timed(const std::string& name, double ns, const std::string& device = "h100") {
  return {.id = "id-" + name, .name = name, .device = {.name = device}, .samples_ns = {ns, ns, ns}};
}

inline Record Untimed(const std::string& name, RecordStatus status, const std::string& error,
                      const std::string& skip_reason = "") {
  return {.id = "id-" + name,
          .name = name,
          .status = status,
          .error = error,
          .skip_reason = skip_reason,
          .device = {.name = "h100"}};
}

inline Record Compiled(const std::string& name, const CompileStatistics& statistics) {
  return {.kind = RecordKind::kCompile, .id = "id-" + name, .name = name, .compile = statistics};
}

// Times with noise between runs, from a fixed seed.
class NoisyMachine {
 public:
  double Time(double ns, double noise) { return ns * std::exp(noise * normal_(random_)); }

  // Cases "0", "1" and so on, of 1000 ns times `factor(index)`.
  template <typename Factor>
  std::vector<Record> Matrix(int count, double noise, Factor factor) {
    std::vector<Record> records;
    records.reserve(count);
    for (int i = 0; i < count; ++i) {
      records.push_back(Timed(std::to_string(i), Time(1000 * factor(i), noise)));
    }
    return records;
  }
  std::vector<Record> Matrix(int count, double noise) {
    return Matrix(count, noise, [](int) { return 1.0; });
  }

 private:
  std::mt19937_64 random_{1};
  std::normal_distribution<double> normal_;
};

inline int Alarms(const Comparison& comparison) {
  return comparison.Count(Verdict::kRegressed) + comparison.Count(Verdict::kImproved);
}

// The one case that two records make.
inline CaseComparison Only(const Record& base, const Record& next) {
  return Compare({base}, {next}).value().cases.at(0);
}

inline CaseComparison CaseNamed(const Comparison& comparison, const std::string& name) {
  for (const CaseComparison& result : comparison.cases) {
    if (result.name == name) return result;
  }
  ADD_FAILURE() << "no case " << name;
  return {};
}

}  // namespace gridmark
