// False alarms and misses in simulated matrices, under the kinds of noise that real devices have.
#include <iostream>

#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

enum class NoiseKind { kNormal, kHeavyTails, kTwoModes, kOwnSizes };

// What a comparison has, beside one record of each side.
enum class Knowledge {
  kBinaries,  // Only the cases that moved have another binary.
  kHistory,   // Every binary changed, and each case has 40 earlier runs.
  kNothing,   // Every binary changed.
};

// Each kind has a deviation of 0.5%, but kOwnSizes one of 0.15% to 1.7%, and of 0.72% over all.
class SimulatedMatrix {
 public:
  SimulatedMatrix(NoiseKind kind, int count, std::mt19937_64& random)
      : kind_(kind), random_(random), deviations_(count, 0.005) {
    for (double& deviation : deviations_) {
      if (kind == NoiseKind::kOwnSizes) deviation *= std::exp(0.6 * Normal());
    }
  }

  // The first `moved` cases are slower by ten times their noise.
  Comparison Run(Knowledge knowledge, int moved) {
    std::vector<Record> base;
    std::vector<Record> next;
    CompareOptions options;
    // Ten times the noise of a calm case is less than the usual minimum effect.
    if (knowledge == Knowledge::kHistory) options.min_effect.general = 0.01;
    const double overall = kind_ == NoiseKind::kOwnSizes ? 0.0072 : 0.005;
    for (int i = 0; i < std::ssize(deviations_); ++i) {
      const std::string name = std::to_string(i);
      base.emplace_back(Timed(name, Time(i))).binary_hash = "old";
      // Only a history tells one case's noise from another's.
      const double noise = knowledge == Knowledge::kHistory ? deviations_[i] : overall;
      next.emplace_back(Timed(name, Time(i) * (i < moved ? 1 + 10 * noise : 1))).binary_hash =
          knowledge == Knowledge::kBinaries && i >= moved ? "old" : "new";
      if (knowledge != Knowledge::kHistory) continue;
      options.window_is_base = true;
      SeriesWindow& window = options.history[next.back().id] = {.level_count = 10};
      while (window.times_ns.size() < 40) window.times_ns.push_back(Time(i));
    }
    return *Compare(base, next, options);
  }

 private:
  double Normal() { return std::normal_distribution<double>()(random_); }

  double Time(int i) {
    double noise = Normal();
    if (kind_ == NoiseKind::kHeavyTails)
      noise = std::student_t_distribution<double>(3)(random_) / std::sqrt(3);
    if (kind_ == NoiseKind::kTwoModes)
      noise = 0.28 * noise + (std::bernoulli_distribution(0.2)(random_) ? 2.4 : 0);
    return 1e5 * std::exp(deviations_[i] * noise);
  }

  NoiseKind kind_;
  std::mt19937_64& random_;
  std::vector<double> deviations_;
};

class RealNoise : public testing::TestWithParam<std::tuple<NoiseKind, int, Knowledge>> {};

TEST_P(RealNoise, RarelyAlarmsAndFindsTenTimesTheNoise) {
  const auto [kind, count, knowledge] = GetParam();
  std::mt19937_64 random(count);
  const int matrices = knowledge == Knowledge::kBinaries ? 20 : count > 100 ? 40 : 200;
  int alarms = 0;
  for (int i = 0; i < matrices; ++i) {
    alarms += Alarms(SimulatedMatrix(kind, count, random).Run(knowledge, 0)) > 0;
  }
  std::cout << "alarms " << alarms << " of " << matrices;
  // One wild case among a few calm ones looks just like a slowdown, if nothing tells its noise.
  const bool is_ambiguous =
      kind == NoiseKind::kOwnSizes && knowledge == Knowledge::kNothing && count < 100;
  EXPECT_LE(alarms, matrices / (is_ambiguous ? 10 : 20));

  for (const int moved : {(count + 9) / 10, count}) {
    int found = 0;
    int planted = 0;
    for (int i = 0; i < (count > 100 ? 4 : 50); ++i, planted += moved) {
      for (const CaseComparison& result :
           SimulatedMatrix(kind, count, random).Run(knowledge, moved).cases) {
        found += result.verdict == Verdict::kRegressed && std::stoi(result.name) < moved;
      }
    }
    std::cout << ", found " << found << " of " << planted;
    EXPECT_GE(found, 0.85 * planted) << moved << " moved";
  }
  std::cout << "\n";
}

std::string NameOf(const testing::TestParamInfo<RealNoise::ParamType>& info) {
  constexpr std::array kKinds = {"Normal", "HeavyTails", "TwoModes", "OwnSizes"};
  constexpr std::array kKnowledge = {"Binaries", "History", "Nothing"};
  const auto [kind, count, knowledge] = info.param;
  return absl::StrCat(kKinds[static_cast<int>(kind)], count,
                      kKnowledge[static_cast<int>(knowledge)]);
}

INSTANTIATE_TEST_SUITE_P(
    , RealNoise,
    testing::Combine(testing::Values(NoiseKind::kNormal, NoiseKind::kHeavyTails,
                                     NoiseKind::kTwoModes, NoiseKind::kOwnSizes),
                     testing::Values(3, 8, 500),
                     testing::Values(Knowledge::kBinaries, Knowledge::kHistory,
                                     Knowledge::kNothing)),
    NameOf);

}  // namespace
}  // namespace gridmark
