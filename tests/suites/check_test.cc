#include "suites/check.h"

#include "suites/file_suite.h"
#include "tests/suites/suite_testing.h"

namespace gridmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CheckTest : public testing::Test {
 protected:
  absl::StatusOr<CheckReport> TryCheck(const std::string& text, bool update = false) {
    GM_ASSIGN_OR_RETURN(const Suite suite, LoadSuiteFile(dir_.Write("suite.toml", text)));
    GM_ASSIGN_OR_RETURN(const Matrix matrix, Expand(suite));
    return CheckSuite(suite, matrix, LockPathOf(suite.path), update);
  }
  CheckReport Check(const Edits& edits) { return TryCheck(Edited(edits)).value(); }
  void Update(const Edits& edits) { GM_ASSERT_OK(TryCheck(Edited(edits), true)); }

  // Locks `before`, renames a table, and follows the advice. Returns the advised line.
  std::string Rename(const Edits& before, const std::string& from, const std::string& to) {
    Update(before);
    std::string text = absl::StrReplaceAll(
        Edited(before), {{"." + from + "]", "." + to + "]"}, {"[\"" + from, "[\"" + to}});
    const CheckReport report = TryCheck(text).value();
    EXPECT_FALSE(report.passed());
    if (report.difference.renames.size() != 1) return "no single advice";
    const std::string& line = report.difference.renames[0].line;
    EXPECT_THAT(CheckText(report), HasSubstr(line));
    text.insert(text.find('\n', text.find("." + to + "]")), "\n" + line);
    EXPECT_TRUE(TryCheck(text)->passed());
    return line;
  }

  ScratchDir dir_;
};

TEST_F(CheckTest, AdditionsPassAndLossesFail) {
  EXPECT_EQ(Check({}).lock_state, CheckReport::LockState::kAbsent);
  Update({{"m = 64", "m = [64, 128]"}});
  const CheckReport grown = Check({{"m = 64", "m = [256, 128, 64]\ntags = ['new']"}});
  EXPECT_TRUE(grown.passed());
  EXPECT_EQ(grown.difference.added.size(), 2);

  const CheckReport shrunk = Check({});
  EXPECT_FALSE(shrunk.passed());
  EXPECT_THAT(CheckText(shrunk), HasSubstr("gemm_128x32x16_f16 sm_80/fast cold @ a100"));
  EXPECT_TRUE(shrunk.difference.renames.empty());
  Update({});
  EXPECT_TRUE(Check({}).passed());
}

TEST_F(CheckTest, ANewMeaningUnderAnOldIdFails) {
  const Edits pin = {{"k = 16", "k = 16\nid = 'x'"}};
  Update(pin);
  const Edits changes = {{"split_k = 4", "split_k = 8"},
                         {"options =", "flags = ['-O1']\noptions ="},
                         {"cache = \"cold\"", "cache = 'warm'"},
                         {"m = 64", "m = 65"}};
  for (const auto& change : changes) {
    Edits edits = pin;
    edits.insert(change);
    const CheckReport report = Check(edits);
    EXPECT_FALSE(report.difference.changed.empty()) << change.second;
    EXPECT_TRUE(report.difference.vanished.empty());
  }
}

TEST_F(CheckTest, AModelFileCountsByItsContentAndNotItsPath) {
  const auto at = [](const std::string& path) {
    return Edits{
        {"op = \"matmul\"\nm = 64\nn = 32\nk = 16\ndtype = \"f16\"", "file = '" + path + "'"}};
  };
  EXPECT_THAT(ErrorOf(TryCheck(Edited(at("a.mlir")))), HasSubstr("suite.toml:2: "));
  dir_.Write("a.mlir", "one");
  dir_.Write("moved/b.mlir", "one");
  Update(at("a.mlir"));
  EXPECT_TRUE(Check(at("moved/b.mlir")).passed());
  dir_.Write("a.mlir", "two");
  EXPECT_EQ(Check(at("a.mlir")).difference.changed.size(), 2);
}

TEST_F(CheckTest, ARenameGetsTheLineThatKeepsItsHistory) {
  const Edits lab = {{"[\"a100\"]", "[\"lab\"]"},
                     {"[[benchmarks]]", "[devices.lab]\nextends = 'a100'\n[[benchmarks]]"}};
  EXPECT_THAT(Rename({}, "gemm", "matmul"), testing::StartsWith("id = \""));
  EXPECT_THAT(Rename({}, "fast", "quick"), testing::StartsWith("id = \""));
  EXPECT_THAT(Rename({}, "cold", "icy"), testing::StartsWith("id = \""));
  EXPECT_THAT(Rename(lab, "lab", "rack"), testing::StartsWith("id = \""));
  EXPECT_EQ(Rename({{"m = 64", "m = [1, 2]"}}, "gemm", "matmul"), "family_id = \"gemm\"");
  EXPECT_EQ(Rename({{"[\"sm_80\"]", "['sm_75', 'sm_80']"}}, "fast", "quick"),
            "family_id = \"fast\"");
}

TEST_F(CheckTest, WarnsOfARunInNoPreset) {
  EXPECT_TRUE(Check({}).warnings.empty());
  EXPECT_THAT(Check({{"presets = [\"ci\"]", ""}}).warnings,
              ElementsAre("the run 'gemm_64x32x16_f16 sm_80/fast cold @ a100' is in no preset"));
}

TEST_F(CheckTest, LeavesAFileThatIsNoLockAlone) {
  const auto path = dir_.Write("suite.lock", "[1, 2]");
  EXPECT_THAT(ErrorOf(TryCheck(kSmallSuite, true)), HasSubstr("suite.lock: not a lock file"));
  EXPECT_EQ(ReadFile(path).value(), "[1, 2]");
}

TEST_F(CheckTest, TakesAListOfShapesOnADeviceGivenByItsPath) {
  const std::string device = dir_.Write("lab.toml", "extends = 'h100'");
  GM_ASSERT_OK_AND_ASSIGN(const Suite suite, MakeFileSuite(dir_.Write("s.csv", "M,N,K\n1,2,3\n"),
                                                           {.devices = {device}}));
  GM_ASSERT_OK(CheckSuite(suite, Expand(suite).value(), LockPathOf(suite.path), false));
}

}  // namespace
}  // namespace gridmark
