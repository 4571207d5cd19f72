#include "results/compare/compare_output.h"

#include "support/json.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Comparison OneRegression(const std::string& name) {
  return *Compare({Timed(name, 990)}, {Timed(name, 1100)});
}

TEST(CompareOutput, TheTableCrossesUnits) {
  EXPECT_THAT(ComparisonTable(OneRegression("a")),
              HasSubstr("regressed  990.0 ns  1.100 us  +11.1%"));
}

TEST(CompareOutput, JsonIsStrictWhereThereIsNoRatio) {
  const Comparison comparison =
      *Compare({Timed("a", 0), Timed("b", 100)}, {Timed("a", 0), Timed("b", 150)});
  GM_ASSERT_OK_AND_ASSIGN(const Json json, ParseJson(DumpJson(ComparisonJson(comparison))));
  EXPECT_EQ(json["cases"][0]["id"], "id-b");
  EXPECT_EQ(json["cases"][0]["verdict"], "regressed");
  EXPECT_NEAR(json["cases"][0]["ratio"].get<double>(), 1.5, 1e-9);
  EXPECT_TRUE(json["cases"][1]["ratio"].is_null());
}

TEST(CompareOutput, NamesStayText) {
  EXPECT_THAT(ComparisonMarkdown(OneRegression("tensor<4xf32> @ h100")),
              HasSubstr("| `tensor<4xf32> @ h100` |"));
  EXPECT_THAT(ComparisonMarkdown(OneRegression("a|`b`")), HasSubstr("| `` a\\|`b` `` |"));
  EXPECT_THAT(ComparisonJUnit(OneRegression("tensor<4xf32> \"&\x01")),
              HasSubstr("name=\"tensor&lt;4xf32&gt; &quot;&amp; \""));
}

TEST(CompareOutput, MarkdownFitsAComment) {
  NoisyMachine machine;
  const auto next =
      machine.Matrix(6000, 0.001, [](int i) { return i == 7 ? 3.0 : 0.8 + i % 3 * 0.2; });
  const std::string text = ComparisonMarkdown(*Compare(machine.Matrix(6000, 0.001), next));
  EXPECT_LE(text.size(), kMaxMarkdownBytes);
  EXPECT_THAT(text, HasSubstr("| `7` |"));
  EXPECT_THAT(text, HasSubstr("### Improved (2000)"));
  EXPECT_THAT(text, HasSubstr("more did not fit"));
}

TEST(CompareOutput, SaysWhichCasesWereSkippedAsUnchanged) {
  const Comparison comparison = *Compare(
      {Timed("a", 100)}, {Untimed("a", RecordStatus::kSkipped, "as before", kSkipUnchanged)});
  EXPECT_EQ(comparison.cases[0].verdict, Verdict::kSame);
  EXPECT_THAT(comparison.missing_devices, ::testing::IsEmpty());
  EXPECT_THAT(ComparisonTable(comparison),
              HasSubstr("Skipped because the binary is unchanged: 1."));
  EXPECT_THAT(ComparisonMarkdown(comparison),
              HasSubstr("Skipped because the binary is unchanged: 1."));
  EXPECT_THAT(ComparisonJUnit(comparison), Not(HasSubstr("<failure")));
}

TEST(ComparisonTable, NamesCxxKernelsAsTheirSourceDoes) {
  for (const auto& [symbol, title] : {std::pair("_ZN2ns4fillIfLi3EEEvPT_", "ns::fill<float, 3>"),
                                      {"_Z4twinPi", "twin"},
                                      {"_Zebra", "_Zebra"},
                                      {"f", "f"}}) {
    const Record base = Compiled("gen", {.kernels = {{symbol, "", 32}}});
    const Record next = Compiled("gen", {.kernels = {{symbol, "", 64}}});
    EXPECT_THAT(ComparisonTable(Compare({base}, {next}).value()),
                HasSubstr(absl::StrCat(" ", title, " registers 32 -> 64")));
  }
}

}  // namespace
}  // namespace gridmark
