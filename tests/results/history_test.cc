#include "results/history/csv_series.h"
#include "results/history/history_changes.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

// The values of the first series.
absl::StatusOr<std::vector<double>> CsvValues(const std::string& text) {
  const ScratchDir dir;
  std::vector<std::string> warnings;
  GM_ASSIGN_OR_RETURN(const History history, ReadCsvSeries(dir.Write("s.csv", text), "", warnings));
  return ValuesOf(TimedPoints(history.series.at(0), /*setup=*/0));
}

TEST(CsvSeries, MarksOfThousandsStandBetweenGroups) {
  EXPECT_THAT(CsvValues("index;value\n0;1.234,5\n1;1.234.567\n2;,5\n").value(),
              ElementsAre(1234.5, 1234567, 0.5));
  EXPECT_THAT(CsvValues("index;value\n0;12,34,567.5\n1;1 234\n").value(),
              ElementsAre(1234567.5, 1234));
  for (const char* cell : {"1.2.3", "12..5", "1,5.25"}) {
    EXPECT_THAT(ErrorOf(CsvValues(absl::StrCat("index;value\n0;12\n1;", cell, "\n"))),
                HasSubstr(absl::StrCat("s.csv:3: '", cell, "' is not a number")));
  }
}

TEST(CsvSeries, UnitsAreConvertedOnceOrRefused) {
  EXPECT_THAT(CsvValues("value,unit\n900,us\n1,ms\n,\n").value(), ElementsAre(9e5, 1e6));
  EXPECT_THAT(CsvValues("value,unit\n900 us,us\n1 ms,ms\n").value(), ElementsAre(9e5, 1e6));
  EXPECT_THAT(CsvValues("value,unit\n5,cycles\n6,cycles\n").value(), ElementsAre(5, 6));
  EXPECT_THAT(ErrorOf(CsvValues("value,unit\n59,s\n1,min\n")),
              HasSubstr("s.csv:3: the series has the units 's' and 'min'"));
}

TEST(Expectations, ANameMarksEverySeriesThatHasIt) {
  const History history = {
      .commits = {{.name = "c1"}},
      .series = {{.id = "old-id", .name = "gemm"}, {.id = "new-id", .name = "gemm"}}};
  EXPECT_THAT(MakeExpectations(history, "c1", {"gemm"}, "").value(),
              ElementsAre(Field(&Expectation::id, "old-id"), Field(&Expectation::id, "new-id")));
  EXPECT_THAT(MakeExpectations(history, "c1", {"new-"}, "").value(),
              ElementsAre(Field(&Expectation::id, "new-id")));
}

}  // namespace
}  // namespace gridmark
