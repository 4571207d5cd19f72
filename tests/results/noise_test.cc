// How often comparisons of simulated matrices are right.
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

TEST(CompareNoise, UnchangedMatricesRarelyRaiseAnAlarm) {
  NoisyMachine machine;
  for (const auto& [count, noise] : {std::pair(500, 0.005), {500, 0.03}, {30, 0.03}, {3, 0.005}}) {
    int alarmed = 0;
    for (int i = 0; i < 200; ++i) {
      alarmed += Alarms(*Compare(machine.Matrix(count, noise), machine.Matrix(count, noise))) > 0;
    }
    EXPECT_LE(alarmed, 10) << count << " cases with noise " << noise;
  }
}

TEST(CompareNoise, CatchesRegressionsHoweverManyCasesShareThem) {
  NoisyMachine machine;
  for (const int slow : {25, 250, 400, 500}) {
    const auto next = machine.Matrix(500, 0.005, [&](int i) { return i < slow ? 1.05 : 1.0; });
    const int found = Compare(machine.Matrix(500, 0.005), next)->Count(Verdict::kRegressed);
    EXPECT_GE(found, 0.95 * slow);
    EXPECT_LE(found, slow + 1);
  }
}

TEST(CompareNoise, SlowdownsOfManySizesAreNotNoise) {
  NoisyMachine machine;
  for (const int count : {2, 6, 100}) {
    const auto next = machine.Matrix(count, 0.005, [&](int i) { return 1.1 + 0.5 * i / count; });
    EXPECT_EQ(Compare(machine.Matrix(count, 0.005), next)->Count(Verdict::kRegressed), count);
  }
}

TEST(CompareNoise, ANoisyDeviceDoesNotHideAQuietOne) {
  NoisyMachine machine;
  std::vector<Record> sides[2];
  for (const int side : {0, 1}) {
    sides[side] =
        machine.Matrix(20, 0.003, [&](int i) { return i == 0 && side == 1 ? 1.05 : 1.0; });
    for (int i = 0; i < 60; ++i) {
      sides[side].push_back(Timed("cpu" + std::to_string(i), machine.Time(1000, 0.1), "cpu"));
    }
  }
  const Comparison comparison = *Compare(sides[0], sides[1]);
  EXPECT_EQ(CaseNamed(comparison, "0").verdict, Verdict::kRegressed);
  EXPECT_EQ(Alarms(comparison), 1);
}

SeriesWindow Window(NoisyMachine& machine, double noise) {
  SeriesWindow window = {.level_count = 10};
  for (int i = 0; i < 30; ++i) window.times_ns.push_back(machine.Time(1000, noise));
  return window;
}

TEST(CompareNoise, EachCaseIsJudgedByItsOwnHistory) {
  NoisyMachine machine;
  CompareOptions options;
  options.history = {{"id-quiet", Window(machine, 0.003)}, {"id-wild", Window(machine, 0.06)}};
  const Comparison comparison = *Compare({Timed("quiet", 1000), Timed("wild", 1000)},
                                         {Timed("quiet", 1040), Timed("wild", 1090)}, options);
  EXPECT_EQ(CaseNamed(comparison, "quiet").verdict, Verdict::kRegressed);
  EXPECT_EQ(CaseNamed(comparison, "quiet").ratio->noise_source, "history");
  EXPECT_EQ(CaseNamed(comparison, "wild").verdict, Verdict::kUnsure);
}

TEST(CompareNoise, OneNoisyBaseCommitRaisesNoAlarm) {
  NoisyMachine machine;
  CompareOptions options;
  options.history = {{"id-a", Window(machine, 0.005)}};
  EXPECT_EQ(Compare({Timed("a", 900)}, {Timed("a", 1000)}, options)->cases[0].verdict,
            Verdict::kUnsure);
  options.window_is_base = true;
  const CaseComparison result = Compare({Timed("a", 900)}, {Timed("a", 1000)}, options)->cases[0];
  EXPECT_EQ(result.verdict, Verdict::kSame);
  EXPECT_NEAR(*result.base_ns, 1000, 5);
}

TEST(CompareNoise, RepeatsMeasureTheNoise) {
  const auto repeats = [](const std::vector<double>& times) {
    std::vector<Record> records;
    records.reserve(times.size());
    for (const double time : times) records.push_back(Timed("a", time));
    return records;
  };
  const CaseComparison calm =
      Compare(repeats({1000, 1002, 998}), repeats({1030, 1032, 1029}))->cases[0];
  EXPECT_EQ(calm.verdict, Verdict::kRegressed);
  EXPECT_EQ(calm.ratio->noise_source, "repeats");
  EXPECT_NEAR(calm.ratio->value, 1.03, 1e-9);
  EXPECT_EQ(Compare(repeats({1000, 1200, 900}), repeats({1100, 950, 1250}))->cases[0].verdict,
            Verdict::kUnsure);
}

TEST(CompareNoise, CopiesOfARecordAreNoRepeats) {
  NoisyMachine machine;
  const auto twice = [&] {
    std::vector<Record> records;
    for (Record& record : machine.Matrix(100, 0.03)) {
      record.timestamp = "2026-12-25T04:10:55Z";
      records.insert(records.end(), 2, record);
    }
    return records;
  };
  const Comparison comparison = *Compare(twice(), twice());
  EXPECT_EQ(comparison.cases[0].ratio->noise_source, "matrix");
  EXPECT_LE(Alarms(comparison), 2);
}

TEST(CompareNoise, ScatteredSamplesWidenTheInterval) {
  Record wild = Timed("a", 0);
  wild.samples_ns = {700, 900, 1100, 1300, 1500};
  EXPECT_EQ(Only(Timed("a", 1000), wild).verdict, Verdict::kUnsure);
}

TEST(CompareNoise, IntervalsCoverTheTruth) {
  NoisyMachine machine;
  const Comparison comparison = *Compare(machine.Matrix(2000, 0.02), machine.Matrix(2000, 0.02));
  int covered = 0;
  for (const CaseComparison& result : comparison.cases) {
    covered += result.ratio->low < 1 && result.ratio->high > 1;
  }
  EXPECT_NEAR(covered, 1900, 30);
}

}  // namespace
}  // namespace gridmark
