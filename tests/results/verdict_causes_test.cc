// What verdicts are put down to, and when a comparison fails for having measured too little.
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Record OnCard(double ns, const std::string& code, const std::string& card = "A",
              const std::string& name = "a") {
  Record record = Timed(name, ns);
  record.binary_hash = code;
  record.device.uuid = card;
  record.driver = "580";
  return record;
}

// "regressed environment driver"
std::string Ruling(const CaseComparison& result) {
  return absl::StrCat(VerdictName(result.verdict), " ", CauseName(result.cause.kind),
                      result.cause.factor.empty() ? "" : " ", result.cause.factor);
}

TEST(Causes, OnlyChangedCodeIsBlamed) {
  EXPECT_EQ(Ruling(Only(OnCard(100, "x"), OnCard(120, "y"))), "regressed code");
  EXPECT_EQ(Ruling(Only(OnCard(100, "x"), OnCard(300, "x"))), "unsure unknown");
  EXPECT_EQ(Ruling(Only(OnCard(100, ""), OnCard(120, ""))), "regressed unknown");
}

TEST(Causes, OtherSettingsAreNotEqualCodeButAnotherSeedIs) {
  Record base = OnCard(100, "x");
  Record next = OnCard(120, "x");
  base.settings_hash = "1";
  next.settings_hash = "2";
  EXPECT_EQ(Ruling(Only(base, next)), "regressed unknown");
  next.seed = 2;
  EXPECT_EQ(Only(base, next).verdict, Verdict::kUnsure);
}

TEST(Causes, ADriverCountsOnTheSameCard) {
  Record next = OnCard(120, "x");
  next.driver = "590";
  const CaseComparison result = Only(OnCard(100, "x"), next);
  EXPECT_EQ(Ruling(result), "regressed environment driver");
  EXPECT_EQ(result.cause.summary, "the driver went from 580 to 590");
  EXPECT_EQ(Ruling(Only(OnCard(100, "w"), next)), "regressed unknown");
  EXPECT_EQ(Ruling(Only(OnCard(100, "x", "B"), next)), "unsure environment card");
}

TEST(Causes, AnotherCardExplainsAllButAHugeChangeOfCode) {
  const CaseComparison result = Only(OnCard(100, "x"), OnCard(119, "y", "B"));
  EXPECT_EQ(Ruling(result), "unsure environment card");
  EXPECT_EQ(result.cause.summary, "the base ran on card A and the new side on B");
  EXPECT_THAT(result.note, HasSubstr("would settle it"));
  EXPECT_EQ(Ruling(Only(OnCard(100, "x"), OnCard(200, "y", "B"))), "regressed code");
  EXPECT_EQ(Ruling(Only(OnCard(100, "x"), OnCard(200, "x", "B"))), "unsure environment card");
}

TEST(Causes, EqualCodeIsNoRegressionByModelEither) {
  const CompareOptions by_model = {.by_model = true};
  EXPECT_TRUE(Compare({OnCard(100, "x")}, {OnCard(119, "x", "B")}, by_model)->Passed());
  EXPECT_FALSE(Compare({OnCard(100, "x")}, {OnCard(119, "y", "B")}, by_model)->Passed());
}

TEST(Causes, LoadAndClocksExplainOnlyWhatTheyCould) {
  Record base = OnCard(100, "x");
  Record next = OnCard(110, "y");
  base.conditions = {.sm_clock_mhz = 1980, .other_processes = 1};
  next.conditions = {.sm_clock_mhz = 1980, .other_processes = 2};
  EXPECT_EQ(Ruling(Only(base, next)), "unsure environment load");
  next.conditions = {.sm_clock_mhz = 1980, .other_processes = 0};
  EXPECT_EQ(Ruling(Only(base, next)), "regressed code");
  next.conditions->sm_clock_mhz = 1800;
  EXPECT_EQ(Ruling(Only(base, next)), "unsure environment clock");
}

TEST(Causes, UnchangedCasesShowWhatTheHostDidToAll) {
  NoisyMachine machine;
  std::vector<Record> sides[2];
  for (int i = 0; i < 12; ++i) {
    const std::string name = std::to_string(i);
    sides[0].push_back(OnCard(machine.Time(1000, 0.002), "x", "A", name));
    sides[1].push_back(
        OnCard(machine.Time(i == 0 ? 1200 : 1080, 0.002), i < 2 ? "y" : "x", "A", name));
  }
  const Comparison comparison = *Compare(sides[0], sides[1]);
  EXPECT_EQ(CaseNamed(comparison, "0").verdict, Verdict::kRegressed);
  EXPECT_EQ(CaseNamed(comparison, "1").note, "the cases with unchanged code moved as much");
  EXPECT_EQ(comparison.Count(Verdict::kRegressed), 1);
}

TEST(Causes, ChangesInBothDirectionsAreNotNoise) {
  for (const int count : {8, 40, 500}) {
    NoisyMachine machine;
    std::vector<Record> sides[2];
    int large = 0;
    for (int i = 0; i < count; ++i) {
      const double factor = 0.7 + 0.7 * i / (count - 1);
      large += factor > 1.12;
      sides[0].push_back(OnCard(machine.Time(1000, 0.005), "x", "A", std::to_string(i)));
      sides[1].push_back(OnCard(machine.Time(1000 * factor, 0.005), "y", "A", std::to_string(i)));
    }
    EXPECT_GE(Compare(sides[0], sides[1])->Count(Verdict::kRegressed), large) << count;
  }
}

TEST(Gate, FailsOnNothing) {
  const Record absent = Untimed("a", RecordStatus::kSkipped, "no GPU", kSkipNoDevice);
  const Record crashed = Untimed("a", RecordStatus::kCrash, "fault");
  const Record compiled = Compiled("gen", {.binary_bytes = 1});
  const auto problems = [](const std::vector<Record>& base, const std::vector<Record>& next) {
    return Compare(base, next).value().problems;
  };
  EXPECT_THAT(problems({Timed("a", 1)}, {absent}),
              ElementsAre("no case could be compared; a: skipped: no GPU"));
  EXPECT_THAT(problems({compiled, Timed("a", 1)}, {compiled}),
              ElementsAre(HasSubstr("a: it has no new record")));
  EXPECT_FALSE(problems({absent}, {absent}).empty());
  EXPECT_FALSE(problems({absent}, {Timed("a", 1)}).empty());
  EXPECT_FALSE(problems({crashed}, {crashed}).empty());
  EXPECT_THAT(problems({crashed}, {Timed("a", 1)}), IsEmpty());
  EXPECT_THAT(problems({compiled}, {compiled}), IsEmpty());
  const Record checked = Untimed("a", RecordStatus::kOk, "");
  EXPECT_THAT(problems({checked}, {checked}), IsEmpty());
  EXPECT_FALSE(problems({Timed("a", 1)}, {checked}).empty());
}

TEST(Gate, UnchangedCasesPassButVouchForNoOthers) {
  const Record unchanged = Untimed("a", RecordStatus::kSkipped, "", kSkipUnchanged);
  EXPECT_TRUE(Compare({Timed("a", 1)}, {unchanged})->Passed());
  const Record absent = Untimed("b", RecordStatus::kSkipped, "no GPU", kSkipNoDevice);
  EXPECT_FALSE(Compare({Timed("a", 1), Timed("b", 1)}, {unchanged, absent})->Passed());
}

TEST(Gate, FailsOnACaseThatNoLongerFitsOrIsNewAndWrong) {
  const Record large = Untimed("b", RecordStatus::kSkipped, "it needs 90 GiB", kSkipTooLarge);
  const Record wrong = Untimed("b", RecordStatus::kWrongResult, "off");
  const auto verdict = [](const std::vector<Record>& base, const Record& next) {
    return CaseNamed(*Compare(base, {Timed("a", 1), next}), "b").verdict;
  };
  EXPECT_EQ(verdict({Timed("a", 1), Timed("b", 1)}, large), Verdict::kFailed);
  EXPECT_EQ(verdict({Timed("a", 1)}, wrong), Verdict::kFailed);
  EXPECT_EQ(verdict({Timed("a", 1), Untimed("b", RecordStatus::kCrash, "")}, wrong),
            Verdict::kFailed);
  EXPECT_TRUE(Compare({Timed("a", 1), large}, {Timed("a", 1), large})->Passed());
}

TEST(Gate, MayRequireEveryCaseOrDevice) {
  const std::vector<Record> base = {Timed("a", 1), Timed("b", 1), Timed("c", 1, "l4")};
  const std::vector<Record> next = {Timed("a", 1), Timed("c", 1, "l4")};
  EXPECT_TRUE(Compare(base, next, {.require_devices = true})->Passed());
  EXPECT_THAT(Compare(base, next, {.require_cases = true})->problems,
              ElementsAre(HasSubstr("were not compared: b")));
  EXPECT_THAT(Compare(base, {Timed("a", 1)}, {.require_devices = true})->problems,
              ElementsAre(HasSubstr("ran nothing: l4")));
}

TEST(Gate, MoreRegistersArePastTheCompileLimit) {
  const auto side = [](int registers) {
    return Compiled("gen", {.kernels = {{"k", "", registers}}});
  };
  EXPECT_FALSE(Compare({side(40)}, {side(60)}, {.compile_limit = 0.25})->Passed());
  EXPECT_TRUE(Compare({side(40)}, {side(48)}, {.compile_limit = 0.25})->Passed());
  Record blank = side(60);
  blank.compile.reset();
  EXPECT_FALSE(Compare({side(40)}, {blank}, {.compile_limit = 0.25})->Passed());
}

TEST(Gate, ABuildThatBothCrashedAndPassedIsFlaky) {
  Record crash = Untimed("a", RecordStatus::kCrash, "fault");
  crash.binary_hash = "x";
  for (const auto& next : {std::vector{crash, OnCard(100, "x")}, {OnCard(100, "x"), crash}}) {
    const CaseComparison result = Compare({OnCard(100, "w")}, next)->cases.at(0);
    EXPECT_EQ(result.verdict, Verdict::kSame);
    EXPECT_TRUE(result.flaky);
  }
  EXPECT_EQ(Only(crash, OnCard(100, "x")).verdict, Verdict::kSame);
}

}  // namespace
}  // namespace gridmark
