#include "python/core/compare_arrays.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"
#include "runners/check/checker.h"
#include "runners/drivers/cpu/cpu_driver.h"
#include "runners/elements.h"

namespace gridmark {
namespace {

constexpr int kMostComparingThreads = 16;
// What the package fills free memory with, for integers. Floats get kFloatPoison.
constexpr uint8_t kIntegerPoison = 0x9B;
// The usual values of a mask start at -10,000.
constexpr double kLeastMaskValue = 1e4;
// The scale of an array is estimated from about this many of its elements. It is a prime, so that
// the stride does not follow one column.
constexpr int64_t kScaleSamples = 65521;

struct HostArray {
  HostArray(const Json& output, const char* side)
      : buffer{.name = output.at("name"),
               .role = BufferRole::kOutput,
               .type = output.at(side).at("type"),
               .shape = output.at("shape"),
               .is_unsigned = output.at(side).at("unsigned")},
        data(reinterpret_cast<std::byte*>(output.at(side).at("address").get<uintptr_t>())) {}

  double At(int64_t index) const {
    double value = 0;
    LoadElements(buffer, data + index * ByteWidth(buffer.type), {&value, 1});
    return value;
  }

  void Widen() {
    wide.resize(buffer.ElementCount());
    LoadElements(buffer, data, absl::MakeSpan(wide));
    // What was never written must still look so.
    const int64_t width = ByteWidth(buffer.type);
    for (int64_t i = 0; i < std::ssize(wide); ++i) {
      if (std::isnan(wide[i]) &&
          std::count(data + i * width, data + (i + 1) * width, std::byte{kFloatPoison}) == width)
        std::memset(&wide[i], kFloatPoison, sizeof(double));
    }
    buffer.type = ElementType::kF64;
    buffer.is_unsigned = false;
    data = reinterpret_cast<std::byte*>(wide.data());
  }

  void WidenIntegers(bool is_unsigned) {
    if (buffer.type != ElementType::kI64) {
      integers.resize(buffer.ElementCount());
      for (int64_t i = 0; i < std::ssize(integers); ++i) integers[i] = static_cast<int64_t>(At(i));
      data = reinterpret_cast<std::byte*>(integers.data());
    }
    buffer.type = ElementType::kI64;
    buffer.is_unsigned = is_unsigned;
  }

  bool IsU64() const { return buffer.type == ElementType::kI64 && buffer.is_unsigned; }

  bool HasNegatives() const {
    const int64_t count = buffer.is_unsigned ? 0 : buffer.ElementCount();
    for (int64_t i = 0; i < count; ++i) {
      if (At(i) < 0) return true;
    }
    return false;
  }

  Buffer buffer;
  std::byte* data;
  std::vector<double> wide;
  std::vector<int64_t> integers;
};

// Integers stay integers, as doubles would make large ones equal. No such type holds both a u64 and
// a negative number, but those differ as doubles too.
void GiveOneType(HostArray& a, HostArray& b) {
  if (a.buffer.type == b.buffer.type && a.buffer.is_unsigned == b.buffer.is_unsigned) return;
  const bool is_unsigned = a.IsU64() || b.IsU64();
  if (IsFloat(a.buffer.type) || IsFloat(b.buffer.type) ||
      (is_unsigned && (a.HasNegatives() || b.HasNegatives()))) {
    a.Widen();
    b.Widen();
  } else {
    a.WidenIntegers(is_unsigned);
    b.WidenIntegers(is_unsigned);
  }
}

// The RMS of the expected values, without those of a mask, which would hide every error in the
// rest.
double ScaleOf(const HostArray& actual, const HostArray& expected) {
  const int64_t count = expected.buffer.ElementCount();
  const int64_t samples = std::min(count, kScaleSamples);
  double squares = 0;
  double counted = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t index = i * count / samples;
    const double value = expected.At(index);
    if (!std::isfinite(value) || (value <= -kLeastMaskValue && value == actual.At(index))) continue;
    squares += value * value;
    ++counted;
  }
  return counted == 0 ? 0 : std::sqrt(squares / counted);
}

// A benchmark's problem may let some elements miss the tolerance, and may cap every error.
void ApplyLeniency(const Json& rules, const Buffer& buffer, OutputVerdict& verdict) {
  const double share = 1 - rules.value("matched_share", 1.0);
  const double may_miss = std::floor(share * static_cast<double>(buffer.ElementCount()) + 1e-6);
  const auto missed = static_cast<double>(verdict.wrong_elements);
  if (missed > 0 && missed <= may_miss && !verdict.is_gross) {
    verdict.result = {};
    verdict.figures.used = missed / may_miss;
  }
  const double cap = rules.value("cap", 0.0);
  if (!verdict.result.IsWrong() && cap > 0 && verdict.figures.max_error > cap) {
    verdict.result =
        CheckResult::Wrong(absl::StrFormat("'%s' is off by up to %.3g, and may be by %.3g",
                                           buffer.name, verdict.figures.max_error, cap));
  }
}

absl::StatusOr<OutputVerdict> CompareArray(const Json& output, Driver& driver, ThreadPool& pool) {
  HostArray actual(output, "actual");
  HostArray expected(output, "expected");
  GiveOneType(actual, expected);
  const Json& rules = output.at("rules");
  const OutputCheck check = {
      .tolerance = {.relative = rules.value("relative", 0.0),
                    .absolute = rules.value("absolute", 0.0) +
                                rules.value("of_rms", 0.0) * ScaleOf(actual, expected),
                    .norm = rules.value("norm", 0.0)}};
  const Buffer& buffer = actual.buffer;
  const uint8_t poison = IsFloat(buffer.type) ? kFloatPoison : kIntegerPoison;
  GM_ASSIGN_OR_RETURN(OutputVerdict verdict,
                      CompareOutput({.rows = OutputRows(driver, pool, buffer),
                                     .check = check,
                                     .spread = Spread(),
                                     .actual = actual.data,
                                     .expected = expected.data,
                                     .poison = poison,
                                     .is_given = true},
                                    driver));
  ApplyLeniency(rules, buffer, verdict);
  return verdict;
}

}  // namespace

absl::StatusOr<PythonOutcome> CompareArrays(const Json& outputs) {
  GM_ASSIGN_OR_RETURN(const std::unique_ptr<Driver> driver, OpenCpuDriver({}, {}));
  ThreadPool pool(std::min(driver->Threads(), kMostComparingThreads));
  std::vector<OutputVerdict> verdicts;
  for (const Json& output : outputs) {
    GM_ASSIGN_OR_RETURN(verdicts.emplace_back(), CompareArray(output, *driver, pool));
  }
  CheckFigures figures;
  const CheckResult result = CombineVerdicts(verdicts, figures);
  // JSON has no infinity.
  const auto finite = [](double value) { return std::isfinite(value) ? value : 1e9; };
  ErrorNorms norms = figures.Norms();
  norms.max_absolute = finite(norms.max_absolute);
  return PythonOutcome{.wrong = result.IsWrong() ? result.why : "",
                       .check = CheckSummary{.tolerance = finite(figures.tolerance),
                                             .used = finite(figures.used),
                                             .unchecked = result.IsWrong() ? "" : result.why},
                       .error_norms = norms};
}

}  // namespace gridmark
