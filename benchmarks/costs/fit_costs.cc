// Fits the matmul cost models to times from an H100, and prints codegen/plan/fitted_costs.h.
//
//   fit_costs benchmarks/costs/times.csv > codegen/plan/fitted_costs.h
//
// Standard error gets how far the models' first choices are behind the fastest timed schedules.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>

#include "absl/strings/str_format.h"
#include "benchmarks/costs/timed_problems.h"
#include "codegen/nvidia/nvidia_schedules.h"

namespace gridmark::codegen {
namespace {

struct Constant {
  const char* name;
  double Costs::* member;
};

#define GM_COST(name) \
  Constant { #name, &Costs::name }
constexpr std::array kConstants = {
    GM_COST(load_bytes_per_cycle),   GM_COST(load_latency_cycles),
    GM_COST(memory_bytes_per_cycle), GM_COST(unhidden_share),
    GM_COST(tile_start_cycles),      GM_COST(store_elements_per_cycle),
    GM_COST(ragged_store_factor),    GM_COST(epilogue_ops_per_store),
    GM_COST(extra_launch_cycles),    GM_COST(cycles_per_split),
    GM_COST(partial_sum_bytes),      GM_COST(rows_latency_cycles),
    GM_COST(strided_rows_factor),    GM_COST(exposed_load_share),
    GM_COST(step_overhead_cycles),   GM_COST(operand_bytes_per_cycle),
    GM_COST(overlap_norm),           GM_COST(fma_per_cycle),
    GM_COST(lone_step_factor),       GM_COST(lone_load_bytes_per_cycle),
    GM_COST(aligned_16_factor),      GM_COST(aligned_32_factor),
    GM_COST(aligned_64_factor),      GM_COST(half_line_store_factor),
    GM_COST(unaligned_store_factor), GM_COST(direct_store_factor),
    GM_COST(lone_block_factor),      GM_COST(cluster_load_share),
    GM_COST(cluster_step_factor),    GM_COST(cluster_start_cycles),
    GM_COST(last_wave_exponent),     GM_COST(turn_overlap_share),
    GM_COST(last_turn_share),        GM_COST(streamed_step_factor),
    GM_COST(hand_over_cycles),       GM_COST(hand_over_stores)};
#undef GM_COST
static_assert(sizeof(Costs) == kConstants.size() * sizeof(double), "list each constant above");

constexpr int kFolds = 4;
// A kernel that does nothing is timed at about this, which no schedule changes.
constexpr double kLaunchCycles = 3500;
// In the loss, an estimate that is this much higher makes a schedule e times less likely a choice.
constexpr double kChoiceSoftness = 0.02;
// The price of moving a constant by a factor of e. It keeps those that the times say little about.
constexpr double kDriftPrice = 0.01;

using Problems = std::vector<const TimedProblem*>;
using CreateSpace = std::unique_ptr<GpuSpace> (*)(const Hardware&, ElementType, const Costs&);

class Fitter {
 public:
  Fitter(const Hardware& hardware, CreateSpace create) : hardware_(hardware), create_(create) {}

  // Tries each constant a little higher and lower, in ever smaller steps.
  Costs Fit(const Problems& problems) const {
    Costs best;
    double least = Loss(best, problems);
    for (const double step : {1.5, 1.2, 1.1, 1.04, 1.02}) {
      for (double before = HUGE_VAL; least < before - kDriftPrice / 10;) {
        before = least;
        for (const Constant& constant : kConstants) {
          for (const double factor : {step, 1 / step}) {
            Costs tried = best;
            tried.*constant.member *= factor;
            if (const double loss = Loss(tried, problems); loss < least)
              std::tie(best, least) = std::tie(tried, loss);
          }
        }
      }
    }
    return best;
  }

  // The time of the schedule with the lowest estimate, over that of the fastest.
  double Shortfall(const Costs& costs, const TimedProblem& timed) const {
    const std::vector<double> estimates = LogEstimates(costs, timed);
    const size_t choice = std::ranges::min_element(estimates) - estimates.begin();
    return timed.schedules[choice].microseconds / timed.schedules.front().microseconds;
  }

 private:
  std::vector<double> LogEstimates(const Costs& costs, const TimedProblem& timed) const {
    const std::unique_ptr<GpuSpace> space = create_(hardware_, timed.problem.type, costs);
    std::vector<double> estimates;
    estimates.reserve(timed.schedules.size());
    for (const TimedSchedule& each : timed.schedules)
      estimates.push_back(
          std::log(kLaunchCycles + space->EstimateCycles(timed.problem, each.schedule)));
    return estimates;
  }

  // Only a problem's ranking matters, so its estimates may all be off by one factor. The loss is
  // their error beyond that, in which fast schedules weigh most, and what a near choice would lose.
  double Loss(const Costs& costs, const TimedProblem& timed) const {
    const std::vector<double> estimates = LogEstimates(costs, timed);
    const double lowest = std::ranges::min(estimates);
    double weights = 0, errors = 0, squares = 0, chances = 0, losses = 0;
    for (size_t i = 0; i < estimates.size(); ++i) {
      const double lost =
          std::log(timed.schedules[i].microseconds / timed.schedules.front().microseconds);
      const double weight = std::exp(-2 * lost);
      const double error = estimates[i] - lowest - lost;
      weights += weight;
      errors += weight * error;
      squares += weight * error * error;
      const double chance = std::exp((lowest - estimates[i]) / kChoiceSoftness);
      chances += chance;
      losses += chance * lost;
    }
    const double variance = squares / weights - std::pow(errors / weights, 2);
    return std::sqrt(std::max(variance, 0.0)) + losses / chances;
  }

  double Loss(const Costs& costs, const Problems& problems) const {
    double loss = 0;
    for (const Constant& constant : kConstants)
      loss += kDriftPrice * std::abs(std::log(costs.*constant.member / Costs().*constant.member));
    for (const TimedProblem* timed : problems) loss += Loss(costs, *timed);
    return loss;
  }

  const Hardware& hardware_;
  const CreateSpace create_;
};

void Report(absl::string_view title, std::vector<double> shortfalls) {
  std::ranges::sort(shortfalls);
  const auto percent = [&](double share) {
    return 100 * (shortfalls[std::lround(share * (shortfalls.size() - 1))] - 1);
  };
  std::cerr << absl::StrFormat("  %s: median %.1f%%, nine in ten within %.1f%%, worst %.1f%%\n",
                               title, percent(0.5), percent(0.9), percent(1));
}

void FitAndPrint(absl::string_view name, const Fitter& fitter, const Problems& problems) {
  if (problems.empty()) return;
  const Costs costs = fitter.Fit(problems);
  std::cout << "\ninline constexpr Costs " << name << " = {\n";
  for (const auto& [field, member] : kConstants) {
    if (costs.*member != Costs().*member)
      std::cout << absl::StrFormat("    .%s = %.4g,\n", field, costs.*member);
  }
  std::cout << "};\n";

  std::vector<double> fitted, held_out;
  for (size_t fold = 0; fold < kFolds; ++fold) {
    Problems others;
    for (size_t i = 0; i < problems.size(); ++i) {
      if (i % kFolds != fold) others.push_back(problems[i]);
    }
    const Costs without = fitter.Fit(others);
    for (size_t i = fold; i < problems.size(); i += kFolds) {
      fitted.push_back(fitter.Shortfall(costs, *problems[i]));
      held_out.push_back(fitter.Shortfall(without, *problems[i]));
    }
  }
  std::cerr << name << ", " << problems.size() << " shapes\n";
  Report("fitted on all", fitted);
  Report("each quarter left out of its fit", held_out);
}

absl::Status FitAll(const std::filesystem::path& times) {
  const Hardware& hardware = *FindHardware("sm_90a", "");
  GM_ASSIGN_OR_RETURN(const std::vector<TimedProblem> problems, ReadTimedProblems(times, hardware));
  std::map<MatmulPath, Problems> by_path;
  for (const TimedProblem& timed : problems)
    by_path[timed.schedules.front().schedule.path].push_back(&timed);
  std::cout << "// Written by benchmarks/costs/fit_costs.cc, from times on an H100.\n"
               "#pragma once\n\n#include \"codegen/plan/costs.h\"\n\n"
               "namespace gridmark::codegen {\n";
  FitAndPrint("kWgmmaCosts", {hardware, CreateWgmmaSpace}, by_path[MatmulPath::kWgmma]);
  FitAndPrint("kFmaCosts", {hardware, CreateFmaSpace}, by_path[MatmulPath::kFma]);
  std::cout << "\n}  // namespace gridmark::codegen\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace gridmark::codegen

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 ? gridmark::codegen::FitAll(argv[1])
                                        : gridmark::BadInput("usage: fit_costs TIMES.csv");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
