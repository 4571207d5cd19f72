#include "results/compare/min_effect.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Compare, GivesEachVerdict) {
  const Record broken = Untimed("broken", RecordStatus::kCrash, "illegal address");
  GM_ASSERT_OK_AND_ASSIGN(
      const Comparison comparison,
      Compare({Timed("slower", 100), Timed("faster", 100), Timed("same", 100), Timed("gone", 100),
               Timed("wrong", 100), broken, Untimed("mended", RecordStatus::kTimeout, "late")},
              {Timed("slower", 110), Timed("faster", 90), Timed("same", 101), Timed("new", 100),
               Untimed("wrong", RecordStatus::kWrongResult, "off"), broken, Timed("mended", 1)}));
  for (const auto& [name, verdict] : {std::pair("slower", "regressed"),
                                      {"faster", "improved"},
                                      {"same", "same"},
                                      {"gone", "removed"},
                                      {"new", "added"},
                                      {"wrong", "failed"},
                                      {"broken", "same"},
                                      {"mended", "improved"}}) {
    EXPECT_EQ(VerdictName(CaseNamed(comparison, name).verdict), verdict) << name;
  }
  EXPECT_NEAR(CaseNamed(comparison, "slower").ratio->value, 1.1, 1e-9);
  EXPECT_EQ(comparison.cases[0].note, "wrong_result: off");
  EXPECT_FALSE(comparison.Passed());
}

TEST(Compare, ACaseThatCanNoLongerBeCheckedFails) {
  Record base = Timed("a", 100);
  Record next = Timed("a", 10);
  next.verified = false;
  next.check = {.unchecked = "it is all zeros"};
  base.verified = true;
  const CaseComparison result = Only(base, next);
  EXPECT_EQ(result.verdict, Verdict::kFailed);
  EXPECT_EQ(result.note, "no longer verified: it is all zeros");
  EXPECT_TRUE(Compare({next}, {next}).value().Passed());
}

TEST(Compare, NamesAClockThatMovedTheWayOfTheChange) {
  const auto note = [](double ns, int megahertz) {
    Record base = Timed("a", 100);
    Record next = Timed("a", ns);
    base.conditions = {.sm_clock_mhz = 1980};
    next.conditions = {.sm_clock_mhz = megahertz};
    return Only(base, next).note;
  };
  EXPECT_EQ(note(110, 1950), "the SM clock went from 1980 to 1950 MHz");
  EXPECT_EQ(note(90, 1995), "the SM clock went from 1980 to 1995 MHz");
  EXPECT_EQ(note(110, 1995), "");
  EXPECT_EQ(note(110, 1975), "");
}

TEST(Compare, MatchesASubsetByIdAndRefusesNoMatch) {
  Record renamed = Timed("b", 100);
  renamed.name = "renamed";
  const Comparison subset = *Compare({Timed("a", 100), Timed("b", 100)}, {renamed});
  EXPECT_EQ(CaseNamed(subset, "renamed").verdict, Verdict::kSame);
  EXPECT_EQ(CaseNamed(subset, "a").verdict, Verdict::kRemoved);
  EXPECT_TRUE(subset.Passed());
  EXPECT_THAT(ErrorOf(Compare({Timed("a", 1)}, {Timed("b", 1)})), HasSubstr("(base: a; new: b)"));
  EXPECT_THAT(ErrorOf(Compare({}, {})), HasSubstr("nothing to compare"));
}

TEST(Compare, AcceptsAnotherCardButNotAnotherModel) {
  Record base = Timed("a", 100);
  Record next = base;
  base.device = {"h100", "NVIDIA H100 PCIe", "GPU-1"};
  next.device = {"h100", "NVIDIA H100 PCIe", "GPU-2"};
  EXPECT_EQ(Only(base, next).verdict, Verdict::kSame);
  next.device.product = "NVIDIA H100 NVL";
  EXPECT_THAT(ErrorOf(Compare({base}, {next})), HasSubstr("H100 PCIe' against 'NVIDIA H100 NVL"));
  EXPECT_THAT(Compare({base}, {next}, {.force = true})->warnings, Contains(HasSubstr("hardware")));
}

TEST(Compare, DoesNotMixTimingMethods) {
  Record base = Timed("a", 100);
  Record next = Timed("a", 150);
  base.timing = TimingDetails{.method = "cupti"};
  next.timing = TimingDetails{.method = "events"};
  EXPECT_THAT(ErrorOf(Compare({base}, {next})), HasSubstr("timing methods differ"));
  const Comparison partly = *Compare({base, Timed("b", 1)}, {next, Timed("b", 1)});
  EXPECT_EQ(CaseNamed(partly, "a").verdict, Verdict::kUnsure);
  EXPECT_FALSE(CaseNamed(partly, "a").ratio);
  EXPECT_THAT(partly.warnings, Contains(HasSubstr("'cupti, cold cache' against 'events, cold")));
  EXPECT_FALSE(Compare({base}, {next}, {.force = true})->Passed());
}

TEST(Compare, WarnsIfBothSidesAreOneBuild) {
  Record base = Timed("a", 100);
  base.compiler = CompilerIdentity{"builtin", "abc"};
  Record next = base;
  EXPECT_THAT(Compare({base}, {next})->warnings,
              Contains(HasSubstr("same compiler build: builtin abc")));
  next.compiler->version = "def";
  EXPECT_THAT(Compare({base}, {next})->warnings, Not(Contains(HasSubstr("same compiler build"))));
}

TEST(Compare, NamesAnOfflineDeviceAndJudgesTheRest) {
  Record skipped = Untimed("c", RecordStatus::kSkipped, "no GPU", kSkipNoDevice);
  skipped.device.name = "l4";
  const Comparison comparison =
      *Compare({Timed("a", 100), Timed("b", 100, "mi300x"), Timed("c", 100, "l4")},
               {Timed("a", 120), skipped});
  EXPECT_THAT(comparison.missing_devices, ElementsAre("l4", "mi300x"));
  EXPECT_EQ(CaseNamed(comparison, "a").verdict, Verdict::kRegressed);
  EXPECT_EQ(CaseNamed(comparison, "c").note, "skipped: no GPU");
}

TEST(Compare, ALaterBuildSupersedesAndAWrongResultStands) {
  Record old = Timed("a", 500);
  old.commit = "old";
  const Comparison comparison = *Compare({Timed("a", 100)}, {old, Timed("a", 100)});
  EXPECT_NEAR(comparison.cases[0].ratio->value, 1, 1e-9);
  EXPECT_THAT(comparison.warnings, Contains(HasSubstr("passed over")));
  const auto after = [](RecordStatus status) {
    return Compare({Timed("a", 100)}, {Untimed("a", status, "x"), Timed("a", 100)})
        ->cases[0]
        .verdict;
  };
  EXPECT_EQ(after(RecordStatus::kTimeout), Verdict::kSame);
  EXPECT_EQ(after(RecordStatus::kWrongResult), Verdict::kFailed);
}

TEST(Compare, ATimeOfZeroGivesNoRatio) {
  const CaseComparison result = Only(Timed("a", 0), Timed("a", 5));
  EXPECT_EQ(result.verdict, Verdict::kUnsure);
  EXPECT_EQ(result.note, "the base has no time");
}

TEST(Compare, TheMinimumEffectIsSetPerPattern) {
  GM_ASSERT_OK_AND_ASSIGN(const MinEffect effect, ParseMinEffect({"m=1=20%", "5"}));
  const Comparison comparison = *Compare(
      {Timed("gemm m=1", 100), Timed("conv", 100), Timed("add", 100)},
      {Timed("gemm m=1", 110), Timed("conv", 110), Timed("add", 104)}, {.min_effect = effect});
  EXPECT_EQ(comparison.Count(Verdict::kSame), 2);
  EXPECT_EQ(CaseNamed(comparison, "conv").verdict, Verdict::kRegressed);
  EXPECT_THAT(ErrorOf(ParseMinEffect({"a=nan"})), HasSubstr("percentage"));
  EXPECT_THAT(ErrorOf(CompileMinEffect(*ParseMinEffect({"(=1"}))), HasSubstr("regular expression"));
}

TEST(Compare, NamesTheKernelThatMovedWithItsRegisters) {
  const auto side = [](double gemm_ns, int registers, int spills) {
    Record run = Timed("model", 50 + gemm_ns);
    run.generation_id = "id-gen";
    run.binary_hash = std::to_string(registers);
    run.kernels = {{"softmax", 50}, {"gemm", gemm_ns}};
    return std::vector{run, Compiled("gen", {.cpu_time_ns = registers * 10'000'000L,
                                             .kernels = {{"softmax", "", 32, 0, 0},
                                                         {"gemm", "", registers, spills, 0}}})};
  };
  const Comparison comparison = *Compare(side(50, 128, 0), side(70, 255, 64));
  ASSERT_EQ(comparison.cases.size(), 1);
  const CaseComparison& result = comparison.cases[0];
  EXPECT_EQ(result.moved_kernel, "gemm");
  EXPECT_EQ(result.binary_changed, true);
  EXPECT_THAT(result.differences, ElementsAre(FieldsAre("time_ns", "gemm", 50, 70),
                                              FieldsAre("time_ns", "softmax", 50, 50),
                                              FieldsAre("compile_time_ns", "", 1.28e9, 2.55e9),
                                              FieldsAre("registers", "gemm", 128, 255),
                                              FieldsAre("spill_bytes", "gemm", 0, 64)));
}

TEST(Compare, FollowsAKernelWhoseSerialNumberMoved) {
  const Record base = Compiled("gen", {.kernels = {{"pack_0", "", 14}, {"matmul_1", "", 34}}});
  const Record next = Compiled("gen", {.kernels = {{"matmul_0", "", 42}, {"split_sum_1", "", 28}}});
  EXPECT_THAT(Compare({base}, {next})->compilations[0].differences,
              ElementsAre(FieldsAre("registers", "matmul_0", 34, 42)));
}

TEST(Compare, CompilationsFailTheCheckByErrorOrPastALimit) {
  const Record small = Compiled("gen", {.binary_bytes = 1000});
  const Record large = Compiled("gen", {.binary_bytes = 1200});
  EXPECT_TRUE(Compare({small}, {large})->Passed());
  EXPECT_TRUE(Compare({small}, {large}, {.compile_limit = 0.3})->Passed());
  EXPECT_FALSE(Compare({small}, {large}, {.compile_limit = 0.1})->Passed());
  Record broken = Untimed("gen", RecordStatus::kCompileError, "no");
  broken.kind = RecordKind::kCompile;
  EXPECT_EQ(Compare({small}, {broken})->Count(Verdict::kFailed), 1);
}

}  // namespace
}  // namespace gridmark
