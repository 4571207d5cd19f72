// Verdicts on rounds that were timed by turns, in simulation.
#include "definitions/paired_samples.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

// A card whose speed wanders by several percent, and where each loading moves a ratio by 0.15%.
class SimulatedRounds {
 public:
  void Add(int index, double ratio) {
    Record base = Timed(std::to_string(index), 0);
    base.samples_ns.clear();
    base.round_id = std::to_string(++serial_);
    Record next = base;
    base.binary_hash = "old";
    next.binary_hash = "new";
    const double loaded = machine_.Time(ratio, 0.0015);
    const double level = machine_.Time(1e5, 0.03);
    for (int i = 0; i < 20; ++i) {
      const double now = machine_.Time(level, 0.01);
      base.samples_ns.push_back(machine_.Time(now, 0.003));
      next.samples_ns.push_back(machine_.Time(now * loaded, 0.003));
    }
    sides_[0].push_back(std::move(base));
    sides_[1].push_back(std::move(next));
  }

  Comparison Judge() const {
    return *Compare(sides_[0], sides_[1], {.min_effect = {.general = 0.005}});
  }
  void Clear() { sides_ = {}; }

 private:
  NoisyMachine machine_;
  std::array<std::vector<Record>, 2> sides_;
  int serial_ = 0;
};

TEST(Rounds, LookingAfterEachRoundRaisesNoMoreAlarms) {
  SimulatedRounds rounds;
  int alarms = 0;
  for (int run = 0; run < 100; ++run, rounds.Clear()) {
    bool alarmed = false;
    for (int round = 1; round <= 8; ++round) {
      for (int i = 0; i < 10; ++i) rounds.Add(i, 1);
      if (round == 1) continue;
      alarmed |= Alarms(rounds.Judge()) > 0;
    }
    alarms += alarmed;
  }
  EXPECT_LE(alarms, 2);
}

TEST(Rounds, FindOnePercentUnderADriftOfSeveral) {
  SimulatedRounds rounds;
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 40; ++i) rounds.Add(i, i == 0 ? 1.01 : 1);
  }
  const Comparison comparison = rounds.Judge();
  EXPECT_EQ(comparison.Count(Verdict::kSame), 39);
  const CaseComparison result = CaseNamed(comparison, "0");
  EXPECT_EQ(result.verdict, Verdict::kRegressed);
  EXPECT_EQ(result.ratio->noise_source, "rounds");
  EXPECT_NEAR(result.ratio->value, 1.01, 0.003);
}

TEST(Rounds, ADisturbedRoundDoesNotCount) {
  std::vector<Record> sides[2];
  for (const double scatter : {0.0, 0.6, 0.0}) {
    for (const int side : {0, 1}) {
      Record& record = sides[side].emplace_back(Timed("a", 0));
      record.round_id = std::to_string(sides[side].size());
      record.samples_ns.assign(10, side == 0 ? 1e5 : 1.1e5);
      for (int i = 0; i < 10; ++i) record.samples_ns[i] *= 1 + side * scatter * i;
    }
  }
  const CaseComparison result = Compare(sides[0], sides[1])->cases.at(0);
  EXPECT_EQ(result.verdict, Verdict::kRegressed);
  EXPECT_NEAR(result.ratio->value, 1.1, 1e-6);
}

TEST(PairedSamples, PassOverAThirdThatWasInterrupted) {
  const std::vector<double> first(9, 200);
  const std::vector<double> second = {260, 4000, 260, 260, 9000, 260, 260, 700, 260};
  EXPECT_NEAR(ChangeOfPairs(first, second).change, std::log(1.3), 1e-9);
}

TEST(PairedSamples, IgnoreOutliersAndResolveLessThanATick) {
  std::vector<double> first(100, 3200);
  std::vector<double> second = first;
  std::fill_n(second.begin(), 50, 3232);
  second[0] = first[99] = 1e6;
  const PairedChange paired = ChangeOfPairs(first, second);
  EXPECT_NEAR(paired.change, 0.005, 0.0001);
  EXPECT_NEAR(paired.error, 0.0008, 0.0001);
}

}  // namespace
}  // namespace gridmark
