// Records that name their code, beside those of a release that named only the binary.
#include "results/compare/compare_output.h"
#include "results/history/history_db.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

Record WithHashes(Record record, const std::string& binary, const std::string& code) {
  record.binary_hash = binary;
  record.code_hash = code;
  return record;
}

TEST(CodeHash, DecidesWhereBothRecordsHaveOne) {
  const auto has_changed = [](const char* old_code, const char* new_binary, const char* new_code) {
    return Only(WithHashes(Timed("a", 1000), "x", old_code),
                WithHashes(Timed("a", 1000), new_binary, new_code))
        .binary_changed;
  };
  EXPECT_EQ(has_changed("c-l", "y", "c-l"), false);
  EXPECT_EQ(has_changed("c-l", "y", "d-l"), true);
  EXPECT_EQ(has_changed("", "x", "c-l"), false);
  EXPECT_EQ(has_changed("", "y", "c-l"), true);
}

TEST(CodeHash, AHistoryKeepsOneCodeAcrossTheReleaseAndComments) {
  HistoryDb db = HistoryDb::InMemory().value();
  std::vector<std::string> warnings;
  for (int i = 0; const auto& [binary, code] :
                  {std::pair("x", ""), {"x", "c-l"}, {"y", "c-l"}, {"z", "d-l"}, {"w", "c-l"}}) {
    Record record = WithHashes(Timed("a", 1000), binary, code);
    record.commit = absl::StrCat("c", i);
    record.timestamp = absl::StrCat("2026-01-0", ++i, "T00:00:00Z");
    ASSERT_TRUE(db.Add({ToHistoryEntry(record).value()}, {}, warnings).ok());
  }
  const History history = db.Load({}, warnings).value();
  std::vector<bool> is_first_code;
  const std::vector<Point>& points = history.series.at(0).points;
  is_first_code.reserve(points.size());
  for (const Point& point : points) is_first_code.push_back(point.code == points[0].code);
  EXPECT_THAT(is_first_code, testing::ElementsAre(true, true, true, false, true));
  EXPECT_EQ(CodeIn(history, WithHashes({}, "never seen", "c-l")), points[0].code);
}

TEST(CodeHash, ScalarSpillsAreNotNewAgainstAReleaseThatLeftThemOut) {
  const Record next = WithHashes(
      Compiled("a", {.kernels = {{.name = "k", .spill_bytes = 40, .scalar_spill_bytes = 40}}}), "y",
      "d-l");
  const auto passes = [&](const char* code) {
    const Record base = WithHashes(Compiled("a", {.kernels = {{.name = "k"}}}), "x", code);
    return Compare({base}, {next}, {.compile_limit = 0.25}).value().Count(Verdict::kRegressed) == 0;
  };
  EXPECT_TRUE(passes(""));
  EXPECT_FALSE(passes("c-l"));
}

TEST(CodeHash, KernelsOfOneNameAndRenamedOnesPair) {
  const Record base =
      Compiled("a", {.kernels = {{"k", "", 32}, {"k", "", 64}, {"old", "", 40, 8}}});
  const Record next =
      Compiled("a", {.kernels = {{"k", "", 32}, {"k", "", 64}, {"new", "", 48, 8}}});
  const std::vector<Difference> differences =
      Compare({base}, {next}).value().compilations.at(0).differences;
  ASSERT_EQ(differences.size(), 1);
  EXPECT_THAT(differences[0], testing::FieldsAre("registers", "new", 40, 48));
}

TEST(CodeHash, ASlowerCaseNamesItsLaunchAndBothSchedules) {
  const auto side = [](double ns, const char* kernel, const char* code, const char* schedule) {
    Record run = WithHashes(Timed("a", ns), code, code);
    run.generation_id = "id-g";
    run.kernels = {{"steady", 500}, {kernel, ns - 500}};
    return std::vector{
        run, WithHashes(Compiled("g", {.kernels = {{"steady", "rows"}, {kernel, schedule}}}), code,
                        code)};
  };
  const std::vector<Record> base = side(1000, "k_1", "c-l", "64x64");
  const std::string wider =
      ComparisonTable(Compare(base, side(2000, "k_1", "c-m", "64x64")).value());
  EXPECT_THAT(wider, testing::HasSubstr("same code, another launch"));
  const std::string tiled =
      ComparisonTable(Compare(base, side(2000, "k_2", "d-m", "128x64")).value());
  EXPECT_THAT(tiled, testing::HasSubstr("k_2 time 500.0 ns -> 1.500 us"));
  EXPECT_THAT(tiled, testing::HasSubstr("schedule 64x64 -> 128x64"));
}

}  // namespace
}  // namespace gridmark
