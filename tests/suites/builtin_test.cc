#include <sstream>

#include "suites/check.h"
#include "suites/estimate.h"
#include "suites/iree_export.h"
#include "suites/listing.h"
#include "suites/selection.h"
#include "support/json.h"
#include "tests/suites/suite_testing.h"

namespace gridmark {
namespace {

using testing::HasSubstr;

std::string IreeFile(const char* name) {
  return ReadFile(SharedDir() / "data/iree" / name).value();
}

// The locks also hold the derivation of IDs and hashes, which no release may change.
TEST(BuiltinSuiteTest, EachMatchesItsLock) {
  for (const char* name : {"quick", "matmul", "operators", "models", "edge-cases", "iree-cuda",
                           "pytorch", "serving", "corpus"}) {
    const Suite suite = BuiltinSuite(name);
    GM_ASSERT_OK_AND_ASSIGN(const CheckReport report,
                            CheckSuite(suite, *Expand(suite), LockPathOf(suite.path), false));
    EXPECT_EQ(report.lock_state, CheckReport::LockState::kCompared) << name;
    EXPECT_TRUE(report.passed() && report.difference.added.empty()) << CheckText(report);
  }
  EXPECT_THAT(ErrorOf(FindSuite("quikc")), HasSubstr("did you mean 'quick'?"));
}

// Stored MLIR breaks when LLVM is updated.
TEST(BuiltinSuiteTest, NoneDependsOnAnMlirFile) {
  for (const char* name : {"quick", "matmul", "operators", "models", "edge-cases", "iree-cuda",
                           "pytorch", "serving"}) {
    const Matrix matrix = Expand(BuiltinSuite(name)).value();
    for (const auto& generation : matrix.generations) {
      const auto* file = std::get_if<ModelFile>(&generation->model->source);
      EXPECT_TRUE(file == nullptr || file->path.ends_with(".onnx")) << generation->name;
    }
  }
}

TEST(BuiltinSuiteTest, MatmulUsesTf32AndSplitKWhereItShould) {
  const Matrix matrix = Expand(BuiltinSuite("matmul")).value();
  EXPECT_EQ(matrix.generations.size(), 30);
  for (const auto& generation : matrix.generations) {
    const auto& shape = std::get<MatmulShape>(generation->model->source);
    const CompileOptions& options = generation->compile->options;
    EXPECT_EQ(options.math == Math::kTf32, shape.dtype == ElementType::kF32) << generation->name;
    EXPECT_EQ(options.split_k, shape.m == 128 ? 16 : 0) << generation->name;
  }
}

TEST(IreeSuiteTest, HasIreesIdOfAMatmul) {
  const Matrix matrix = Expand(BuiltinSuite("iree-cuda")).value();
  EXPECT_EQ(matrix.generations.size(), 31);
  ASSERT_EQ(matrix.runs.size(), 31);
  EXPECT_EQ(matrix.runs[7].id, "5264eb8fb2de724f31be68b70b39c55b4a1d28fb6914ffa9c0016275d85d95f8");
}

TEST(IreeSuiteTest, ListsIreesIdsAndTags) {
  GM_SKIP_WITHOUT_SHARED();
  const Json expected = Json::parse(IreeFile("cuda_matrix.json"));
  std::ostringstream text;
  WriteListingJson(Expand(BuiltinSuite("iree-cuda")).value(), text);
  const Json listed = Json::parse(text.str());
  ASSERT_EQ(listed["runs"].size(), expected["run_configs"].size());
  for (size_t i = 0; i < listed["runs"].size(); ++i) {
    EXPECT_EQ(listed["generations"][i]["id"], expected["generation_configs"][i]["composite_id"]);
    EXPECT_EQ(listed["runs"][i]["id"], expected["run_configs"][i]["composite_id"]);
    EXPECT_EQ(listed["runs"][i]["tags"], expected["run_configs"][i]["tags"]);
  }
}

TEST(IreeSuiteTest, ExportsIreesFilesByteForByte) {
  GM_SKIP_WITHOUT_SHARED();
  const Suite suite = BuiltinSuite("iree-cuda");
  Matrix matrix = Expand(suite).value();
  EXPECT_EQ(DumpJson(IreeExecutionExport(suite, matrix).value(), 2) + "\n",
            IreeFile("cuda_suite_export_execution.json"));
  EXPECT_EQ(DumpJson(IreeCompilationExport(suite, matrix).value(), 2) + "\n",
            IreeFile("cuda_suite_export_compilation.json"));
  GM_ASSERT_OK(Select({.presets = {"cuda"}}, matrix));
  EXPECT_EQ(DumpJson(IreeExecutionExport(suite, matrix).value(), 2) + "\n",
            IreeFile("cuda_export.json"));
}

TEST(IreeSuiteTest, AnotherSuiteIsToldWhatItLacks) {
  const Suite suite = BuiltinSuite("quick");
  EXPECT_THAT(ErrorOf(IreeExecutionExport(suite, *Expand(suite))),
              HasSubstr("needs an 'iree' table"));
}

TEST(ListingTest, KeepsAnyNameAsText) {
  const Matrix matrix = ExpandText(Edited({{"[models.gemm]", R"([models.'tensor<4xf32> "é" \'])"},
                                           {"[\"gemm\"]", R"(['tensor<4xf32> "é" \'])"}}))
                            .value();
  std::ostringstream text;
  WriteListingJson(matrix, text);
  EXPECT_EQ(Json::parse(text.str())["runs"][0]["name"], matrix.runs[0].name);
}

TEST(EstimateTest, CoversADeviceThatIsNotInTheSuite) {
  const Suite suite = BuiltinSuite("matmul");
  const Matrix matrix = Expand(suite).value();
  const auto on = [&](const char* name) {
    return EstimateMatrix(matrix, {suite.devices.Find(name).value()->spec}, nullptr);
  };
  EXPECT_EQ(EstimateMatrix(matrix, {}, nullptr).size(), matrix.runs.size());
  EXPECT_EQ(on("a100").front().id, matrix.runs.front().id);

  const std::vector<Estimate> estimates = on("l4");
  ASSERT_EQ(estimates.size(), 10);
  EXPECT_DOUBLE_EQ(estimates[0].roofline->time_ns, 2.0 * 3456 * 1024 * 2048 / 121e3);
  EXPECT_EQ(estimates[9].roofline->precision, "tf32");
  EXPECT_EQ(estimates[9].roofline->bound, Roofline::Bound::kMemory);
  EXPECT_DOUBLE_EQ(estimates[9].roofline->time_ns, 4.0 * (384 * 8192 + 128 * 256) / 300);
  EXPECT_THAT(EstimateTable(estimates), HasSubstr("not measurements"));
}

}  // namespace
}  // namespace gridmark
