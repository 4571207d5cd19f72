#include "runners/check/checker.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runners/check/odd_positions.h"
#include "runners/check/seeded_values.h"
#include "runners/timing/sampler.h"

namespace gridmark {
namespace {

// Each of these 16 pairs of opposite runs is more likely to flip a tie than a right program is.
constexpr int kMostNoisyRuns = 32;
// A slow reference gets fewer, so that a wrong result is not reported as a timeout.
constexpr int kFewestNoisyRuns = 4;
constexpr double kMostNoisySeconds = 60;
// A gross error that this many have not explained is no rare tie.
constexpr int kNoisyRunsIfGross = 8;
// An output that is only rounding noise, as the gradient of a key's bias is, does not keep a case
// from being verified if it is this much smaller than the largest one.
constexpr double kNegligible = 0.01;

void AddFigures(const CheckFigures& from, CheckFigures& to) {
  to.max_error = std::max(to.max_error, from.max_error);
  to.error_squares += from.error_squares;
  to.expected_squares += from.expected_squares;
  to.elements += from.elements;
  to.sampled |= from.sampled;
  to.used = std::max(to.used, from.used);
}

}  // namespace

CheckResult CombineVerdicts(const std::vector<OutputVerdict>& verdicts, CheckFigures& figures) {
  double largest_rms = 0;
  bool any_right = false;
  for (const OutputVerdict& verdict : verdicts) {
    AddFigures(verdict.figures, figures);
    if (!verdict.result.IsRight()) continue;
    any_right = true;
    largest_rms = std::max(largest_rms,
                           std::sqrt(verdict.figures.expected_squares / verdict.figures.elements));
  }
  CheckResult worst;
  for (const OutputVerdict& verdict : verdicts) {
    if (any_right && verdict.blank_rms && *verdict.blank_rms <= kNegligible * largest_rms) continue;
    figures.tolerance = std::max(figures.tolerance, verdict.figures.tolerance);
    if (verdict.result.kind > worst.kind) worst = verdict.result;
  }
  return worst;
}

Checker::Checker(Driver& driver, ThreadPool& pool, const LoadedReference& reference,
                 uint32_t sample_seed, Strictness strictness)
    : driver_(driver), pool_(pool), reference_(reference), strictness_(strictness) {
  const std::vector<Buffer>& buffers = reference.definition->executable.buffers;
  for (const OutputCheck& check : reference.definition->checks) {
    outputs_.push_back({.check = &check, .buffer = &buffers[check.buffer]});
  }
  if (const auto sample = FindBuffer(BufferRole::kSample)) {
    sample_ = SeededSample(buffers[*sample], sample_seed);
  }
}

absl::Status Checker::Prepare() {
  if (is_prepared_) return absl::OkStatus();
  GM_RETURN_IF_ERROR(Run(0));
  for (Output& output : outputs_) {
    const int64_t bytes = output.buffer->ByteSize();
    output.spread = {};
    if (bytes == 0) continue;
    if (output.plain == nullptr) {
      GM_ASSIGN_OR_RETURN(output.plain, driver_.Allocate(bytes));
    }
    GM_RETURN_IF_ERROR(
        driver_.Copy(output.plain.get(), reference_.addresses[output.check->buffer], bytes));
  }
  ever_sampled_.insert(sample_.begin(), sample_.end());
  is_prepared_ = true;
  noisy_runs_ = 0;
  return FindBuffer(BufferRole::kNoise) ? AddNoisyRun() : driver_.Synchronize();
}

absl::Status Checker::Expect(int buffer, absl::string_view elements) {
  for (Output& output : outputs_) {
    if (output.check->buffer != buffer || elements.empty()) continue;
    GM_ASSIGN_OR_RETURN(output.given, driver_.Allocate(std::ssize(elements)));
    GM_RETURN_IF_ERROR(driver_.Upload(output.given.get(), elements.data(), std::ssize(elements)));
  }
  return absl::OkStatus();
}

bool Checker::HasExpectedOutputs() const {
  return std::ranges::any_of(outputs_,
                             [](const Output& output) { return output.given != nullptr; });
}

absl::StatusOr<CheckResult> Checker::Check(const ActualOutputs& actual, CheckFigures& figures) {
  if (strictness_ == Strictness::kFinite) {
    GM_ASSIGN_OR_RETURN(const bool is_finite, IsAllFinite(actual));
    if (is_finite) return CheckResult();
  }
  GM_ASSIGN_OR_RETURN(CheckResult result, Compare(actual, figures));
  if (result.IsWrong()) return result;
  GM_ASSIGN_OR_RETURN(const bool is_resampled, ResampleOddPositions(actual));
  if (!is_resampled) return result;
  CheckFigures odd_figures;
  GM_ASSIGN_OR_RETURN(CheckResult odd, Compare(actual, odd_figures));
  if (!odd.IsWrong()) return result;
  figures = odd_figures;
  return odd;
}

absl::StatusOr<CheckResult> Checker::Compare(const ActualOutputs& actual, CheckFigures& figures) {
  GM_RETURN_IF_ERROR(Prepare());
  const bool has_noise = FindBuffer(BufferRole::kNoise).has_value();
  const auto may_go_on = [&] {
    return has_noise && noisy_runs_ < kMostNoisyRuns &&
           (noisy_runs_ < kFewestNoisyRuns || noisy_seconds_ < kMostNoisySeconds);
  };
  while (true) {
    std::vector<OutputVerdict> verdicts;
    for (const Output& output : outputs_) {
      const auto found = actual.find(output.check->buffer);
      if (found == actual.end()) continue;
      GM_ASSIGN_OR_RETURN(verdicts.emplace_back(), CompareOne(output, found->second));
    }
    figures = {.noisy_runs = noisy_runs_};
    CheckResult result = CombineVerdicts(verdicts, figures);
    if (!result.IsWrong() || std::ranges::any_of(verdicts, &OutputVerdict::unwritten))
      return result;
    const auto is_gross = [](const OutputVerdict& v) { return v.result.IsWrong() && v.is_gross; };
    if (noisy_runs_ >= kNoisyRunsIfGross && std::ranges::any_of(verdicts, is_gross)) return result;
    if (!may_go_on()) {
      const bool ran_out_of_time = has_noise && noisy_runs_ < kMostNoisyRuns;
      const auto is_settled = [](const OutputVerdict& v) {
        return v.result.IsWrong() && !v.may_be_ties;
      };
      if (!ran_out_of_time || std::ranges::any_of(verdicts, is_settled)) return result;
      return CheckResult::Unchecked(
          "it cannot be checked: the reference is too slow on this device to find every tie, and " +
          result.why);
    }
    for (int more = noisy_runs_; more > 0 && may_go_on(); --more) GM_RETURN_IF_ERROR(AddNoisyRun());
  }
}

absl::StatusOr<OutputVerdict> Checker::CompareOne(const Output& output,
                                                  const ActualOutput& actual) {
  const OutputRows sampled = RowsOf(output);
  // Given values cover all rows, but which elements are ties is known only within the sample.
  const bool beyond = output.given != nullptr && sampled.IsSampled() && !output.check->stepped;
  const OutputRows rows = beyond ? sampled.All() : sampled;
  DeviceAddress expected = (output.given != nullptr ? output.given : output.plain).get();
  return CompareOutput({rows, *output.check, output.spread, actual.address, expected, actual.poison,
                        strictness_, output.given != nullptr, beyond},
                       driver_);
}

absl::StatusOr<bool> Checker::IsAllFinite(const ActualOutputs& actual) {
  std::atomic<bool> is_finite = true;
  for (const Output& output : outputs_) {
    if (!actual.contains(output.check->buffer)) continue;
    GM_RETURN_IF_ERROR(RowsOf(output).ReadAll(
        actual.at(output.check->buffer).address, [&](const OutputRows::Row& row) {
          if (!std::ranges::all_of(row.x, [](double x) { return std::isfinite(x); })) {
            is_finite = false;
          }
        }));
  }
  return is_finite.load();
}

// Moves the sample to the oddest positions that it has not had yet. Returns whether there are any.
absl::StatusOr<bool> Checker::ResampleOddPositions(const ActualOutputs& actual) {
  std::map<int32_t, double> oddness;
  for (const Output& output : outputs_) {
    if (!output.check->sampled_dim || !actual.contains(output.check->buffer)) continue;
    GM_RETURN_IF_ERROR(
        FindOddPositions(RowsOf(output), actual.at(output.check->buffer).address, oddness));
  }
  std::vector<std::pair<double, int32_t>> ranked;
  for (const auto& [position, how] : oddness) {
    if (!ever_sampled_.contains(position)) ranked.emplace_back(how, position);
  }
  if (ranked.empty()) return false;
  std::ranges::sort(ranked, std::greater());
  for (size_t i = 0; i < std::min(ranked.size(), sample_.size()); ++i)
    sample_[i] = ranked[i].second;
  std::ranges::sort(sample_);
  is_prepared_ = false;
  return true;
}

absl::Status Checker::AddNoisyRun() {
  const double start = SteadySeconds();
  GM_RETURN_IF_ERROR(Run(++noisy_runs_));
  for (Output& output : outputs_) {
    const Tolerance& least = output.check->tolerance;
    const bool is_exact = IsFloat(output.buffer->type) && least.relative == 0 &&
                          output.buffer->type != ElementType::kFp8;
    if (is_exact) continue;
    GM_RETURN_IF_ERROR(output.spread.Add(RowsOf(output), output.check->stepped,
                                         reference_.addresses[output.check->buffer],
                                         output.plain.get()));
  }
  noisy_seconds_ += SteadySeconds() - start;
  return absl::OkStatus();
}

absl::Status Checker::Run(int noisy_run) {
  const auto upload = [&](int buffer, const std::vector<int32_t>& values) {
    return driver_.Upload(reference_.addresses[buffer], values.data(),
                          std::ssize(values) * sizeof(int32_t));
  };
  if (const auto sample = FindBuffer(BufferRole::kSample)) {
    GM_RETURN_IF_ERROR(upload(*sample, sample_));
  }
  if (const auto seeds = FindBuffer(BufferRole::kNoise)) {
    const Buffer& buffer = reference_.definition->executable.buffers[*seeds];
    GM_RETURN_IF_ERROR(upload(*seeds, NoiseSeeds(buffer, noisy_run)));
  }
  return reference_.run();
}

OutputRows Checker::RowsOf(const Output& output) const {
  return {driver_, pool_, *output.buffer, output.check->sampled_dim, sample_};
}

std::optional<int> Checker::FindBuffer(BufferRole role) const {
  const std::vector<Buffer>& buffers = reference_.definition->executable.buffers;
  const auto found = std::ranges::find(buffers, role, &Buffer::role);
  return found != buffers.end() ? std::optional<int>(found - buffers.begin()) : std::nullopt;
}

}  // namespace gridmark
