#include "results/history/history_db.h"
#include "results/history/internal/store/record_block.h"
#include "support/hash.h"
#include "support/json.h"
#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

// The text as it comes back from a block whose template is `base`.
std::string ThroughBlock(const std::string& base, const std::string& text) {
  const std::string template_text = store::TemplateText(store::SplitIntoLeaves(base));
  const std::vector<store::Leaf> leaves = store::SplitIntoLeaves(template_text);
  EXPECT_TRUE(store::HaveOneShape(leaves, store::SplitIntoLeaves(text))) << text;
  store::BlockWriter writer;
  writer.Add(store::SplitIntoLeaves(base), 1, leaves);
  writer.Add(store::SplitIntoLeaves(text), 1, leaves);
  return store::BlockReader(writer.Finish()).Text(1, leaves);
}

TEST(RecordBlock, EveryValueComesBackAsItWasWritten) {
  const std::vector<std::string> values = {"0",
                                           "-0",
                                           "-0.0",
                                           "1.0",
                                           "1.50",
                                           "007",
                                           "-12.25",
                                           "46424.89",
                                           "0.00026227737971813063",
                                           "1e-07",
                                           "1.5e+300",
                                           "999999999999999999",
                                           "-999999999999999999",
                                           "1000000000000000000",
                                           "18446744073709551615",
                                           "0.000000000000000000000001",
                                           "null",
                                           "true",
                                           R"("")",
                                           R"("a\"b\\")",
                                           R"("0123456789abcdef")",
                                           R"("0123456789ABCDEF")",
                                           R"("0123456789abcdef0")",
                                           "\"\xc2\xb5s,:[1]\"",
                                           "[]",
                                           "[0]",
                                           "[5,5,5]",
                                           "[1,]",
                                           "[,]",
                                           "[-3,0.25,7]",
                                           "[1e+20,2]",
                                           "[1.0,2]",
                                           "[32,64,99,8219217]",
                                           "[999999999999999999,-999999999999999999,1]",
                                           "[999999999999999999,0.5]"};
  const auto record = [](const std::string& median, const std::string& value) {
    return absl::StrCat(R"({"median":)", median, R"(,"x":)", value, "}");
  };
  for (const std::string& a : values) {
    for (const std::string& b : values) {
      EXPECT_EQ(ThroughBlock(record(a, a), record(b, b)), record(b, b));
      EXPECT_EQ(ThroughBlock(record(b, a), record(a, b)), record(a, b));
    }
  }
}

TEST(RecordBlock, RandomSamplesComeBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::normal_distribution<double> noise(std::exp(i % 40), std::exp(i % 37));
    const double step = std::array{32.0, 1.0, 0.01, 1024.0, 1e-13}[i % 5];
    std::vector<double> samples(1 + random() % 50);
    for (double& sample : samples) {
      sample = step * std::round(noise(random) / step) + (random() % 9 == 0 ? 3 : 0);
    }
    const std::string text =
        DumpJson(Record{.time_ns = TimeSummary{samples[0]}, .samples_ns = samples});
    ASSERT_EQ(ThroughBlock(DumpJson(Record{.time_ns = TimeSummary{7}}), text), text);
  }
}

class StoredHistory : public testing::Test {
 protected:
  // At commit "cN", N seconds after the first.
  void Add(int commit, std::vector<Record> records, const Placement& placement = {}) {
    std::vector<HistoryEntry> entries;
    for (Record& record : records) {
      record.commit = absl::StrCat("c", commit);
      entries.push_back(ToHistoryEntry(record).value());
      entries.back().time = commit * int64_t{1'000'000};
    }
    ASSERT_EQ(db_.AddAt(entries, placement, warnings_).value(), std::ssize(entries));
  }

  static Record Built(Record record, const std::string& binary, const std::string& card = "") {
    record.binary_hash = Sha256Hex(binary);
    record.device.uuid = card;
    return record;
  }

  static Record Unchanged(const std::string& name, const std::string& binary) {
    return Built(Untimed(name, RecordStatus::kSkipped, "", kSkipUnchanged), binary);
  }

  static std::vector<int> CommitsOf(const std::vector<Point>& points) {
    std::vector<int> commits(points.size());
    std::ranges::transform(points, commits.begin(), &Point::commit);
    return commits;
  }

  HistoryDb db_ = HistoryDb::InMemory().value();
  std::vector<std::string> warnings_;
};

TEST_F(StoredHistory, PointsTellCardsFlakesAndCompilations) {
  Record busy = Built(Timed("a", 1200.25), "x", "GPU-b");
  busy.conditions = {.other_processes = 1};
  busy.driver = "580";
  Add(0,
      {Built(Timed("a", 1000.0 / 3), "x", "GPU-a"), busy,
       Built(Untimed("b", RecordStatus::kCrash, "Xid"), "y"), Built(Timed("b", 5), "y"),
       Built(Untimed("c", RecordStatus::kCrash, "Xid"), "broken"), Built(Timed("c", 5), "mended"),
       Compiled("d", {.cpu_time_ns = 7000,
                      .binary_bytes = 99,
                      .kernels = {{.registers = 40, .spill_bytes = 8},
                                  {.registers = 60, .spill_bytes = 4}}})});
  const History history = db_.Load({}, warnings_).value();
  ASSERT_EQ(history.series.size(), 4);
  const Point& a = history.series[0].points.at(0);
  EXPECT_EQ(std::tuple(a.value, history.cards[a.card], history.drivers[a.driver], a.busy, a.code),
            std::tuple(1200.25, "GPU-b", "580", true, CodeOf(busy)));
  const Point& other = history.series[0].other_cards.at(0);
  EXPECT_EQ(std::tuple(other.value, history.cards[other.card]), std::tuple(333.33, "GPU-a"));
  EXPECT_TRUE(history.series[1].points.at(0).flaky);
  EXPECT_FALSE(history.series[2].points.at(0).flaky);
  const Point& d = history.series[3].points.at(0);
  EXPECT_EQ(std::tuple(d.value, d.registers, d.spill_bytes, d.binary_bytes),
            std::tuple(7000, 60, 12, 99));
}

TEST_F(StoredHistory, ABaseHasEachCasesLastTimesHoweverOld) {
  for (int i = 0; i < 30; ++i) {
    Add(i, {Timed("busy", 100 + i),
            i < 2 ? Built(Timed("quiet", 50 + i), "q") : Unchanged("quiet", "q")});
  }
  const History base = db_.LoadBefore("c20", {}, 3, warnings_).value();
  EXPECT_EQ(base.commits.size(), 20);
  EXPECT_EQ(CommitsOf(base.series.at(0).points), (std::vector{17, 18, 19}));
  EXPECT_EQ(CommitsOf(base.series.at(1).points), (std::vector{0, 1, 19}));
  EXPECT_EQ(db_.RecordOf(base.series[1].points[1]).value().samples_ns[0], 51);
  // "c2" is not the start of "c20", and "c200" is not that with more digits.
  EXPECT_EQ(db_.LoadBefore("c2", {}, 3, warnings_).value().commits.size(), 2);
  EXPECT_EQ(db_.LoadBefore("c200", {}, 3, warnings_).value().commits.size(), 30);
}

TEST_F(StoredHistory, ASkipStandsForTheLastTimeOfItsBinary) {
  Add(0, {Built(Timed("a", 10), "first")});
  Add(1, {Built(Timed("a", 11), "first")});
  Add(2, {Built(Timed("a", 20), "second")});
  Add(3, {Unchanged("a", "first"), Unchanged("b", "never timed")});
  Add(4, {Built(Timed("a", 12), "first")});
  const std::vector<Record> records = db_.RecordsAt("c3", {}).value();
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].samples_ns.at(0), 11);
  EXPECT_EQ(records[1].status, RecordStatus::kSkipped);
  EXPECT_THAT(ErrorOf(db_.RecordsAt("c", {})), testing::HasSubstr("c0, c1"));
}

TEST_F(StoredHistory, ABranchIsNeitherMainsNorItsOwnBase) {
  for (int i = 0; i < 4; ++i) Add(i, {Timed("a", 100)});
  Add(4, {Timed("a", 200)}, {.on_branch = "feature", .merge_base = "c1"});
  Add(5, {Timed("a", 100)}, {.on_branch = "main"});
  EXPECT_EQ(db_.Load({}, warnings_).value().commits.size(), 5);
  EXPECT_EQ(db_.LoadBefore("c4", {}, 9, warnings_).value().commits.back().name, "c1");
  EXPECT_EQ(db_.RecordsAt("c4", {}).value().at(0).samples_ns.at(0), 200);
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(StoredHistory, RecordsOutlastChangesOfTheirBinary) {
  std::vector<std::string> written;
  for (int i = 0; i < 12; ++i) {
    Record record = Built(Timed("a", 100 + i), absl::StrCat(i / 3 % 3));
    record.error_norms = {.max_absolute = 0.1 / (1 + i % 5)};
    record.noisy = i % 4 == 0;
    Add(i, {record});
    record.commit = absl::StrCat("c", i);
    written.push_back(DumpJson(record));
  }
  const History history = db_.Load({}, warnings_).value();
  std::vector<std::string> read;
  for (const Point& point : history.series.at(0).points)
    read.push_back(DumpJson(db_.RecordOf(point).value()));
  EXPECT_EQ(read, written);
}

}  // namespace
}  // namespace gridmark
