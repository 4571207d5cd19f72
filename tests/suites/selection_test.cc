#include "suites/selection.h"

#include "suites/overrides.h"
#include "tests/suites/suite_testing.h"

namespace gridmark {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kSuite[] = R"(schema = 1
models = { a = { file = "a.mlir", tags = "small" }, b = { file = "b.mlir" } }
compile.default.targets = ["sm_80", "gfx942", "sm_100"]
compilers.next.command = ["next-compile"]
[[benchmarks]]
models = "a"
compile = "default"
devices = ["a100", "h100", "mi300x"]
tags = "ci"
presets = "pr"
[[benchmarks]]
models = "b"
compile = "default"
devices = "h100"
tags = "ci"
presets = "nightly"
)";

Manifest ManifestOf(const Matrix& matrix) {
  Manifest manifest;
  for (const auto& g : matrix.generations) {
    manifest.generations.push_back({.id = g->id, .name = g->name, .target = g->compile->target});
  }
  for (const RunConfig& r : matrix.runs) {
    manifest.runs.push_back(
        {r.id, r.name, r.generation->id, *r.device, *r.execution, *r.input, r.tags, r.presets});
  }
  return manifest;
}

class SelectionTest : public testing::Test {
 protected:
  // Also holds that a bundle gives the same runs as its suite.
  std::vector<std::string> Selected(const Selection& selection) const {
    Matrix matrix = matrix_;
    Manifest manifest = ManifestOf(matrix);
    EXPECT_EQ(Select(selection, matrix), absl::OkStatus());
    EXPECT_EQ(Select(selection, manifest), absl::OkStatus());
    EXPECT_EQ(RunNames(manifest), RunNames(matrix));
    return RunNames(matrix);
  }

  std::shared_ptr<const DeviceSpec> Device(const char* name) const {
    return suite_.devices.Find(name).value()->spec;
  }

  ScratchDir dir_;
  Suite suite_ = LoadSuiteFile(dir_.Write("suite.toml", kSuite)).value();
  Matrix matrix_ = Expand(suite_).value();
};

TEST_F(SelectionTest, EachFieldNarrows) {
  EXPECT_THAT(Selected({.presets = {"nightly"}}), ElementsAre("b sm_80 @ h100"));
  EXPECT_EQ(Selected({.presets = {"nightly", "pr"}}).size(), 4);
  EXPECT_EQ(Selected({.tags = {"ci", "small"}}).size(), 3);
  EXPECT_THAT(Selected({.excluded_tags = {"small"}}), ElementsAre("b sm_80 @ h100"));
  EXPECT_THAT(Selected({.filter = "^a .*h1\\d+$"}), ElementsAre("a sm_80 @ h100"));
  EXPECT_THAT(Selected({.targets = {"GFX942"}}), ElementsAre("a gfx942 @ mi300x"));
  EXPECT_THAT(Selected({.devices = {"MI300", "a100"}}),
              ElementsAre("a sm_80 @ a100", "a gfx942 @ mi300x"));
  EXPECT_THAT(Selected({.ids = {"a sm_80"}}), ElementsAre("a sm_80 @ a100", "a sm_80 @ h100"));
  EXPECT_THAT(Selected({.ids = {matrix_.runs[1].id.substr(0, 6)}}), ElementsAre("a sm_80 @ h100"));
}

TEST_F(SelectionTest, AGenerationWithoutRunsIsACaseOfItsOwn) {
  GM_ASSERT_OK(Select({.presets = {"nightly"}}, matrix_));
  EXPECT_EQ(matrix_.generations.size(), 3);
  GM_ASSERT_OK(Select({.devices = {"h100"}}, matrix_));
  EXPECT_EQ(matrix_.generations.size(), 1);
}

TEST_F(SelectionTest, AnEmptySelectionSaysWhatExists) {
  EXPECT_THAT(ErrorOf(Select({.presets = {"nightyl"}}, matrix_)),
              HasSubstr("did you mean 'nightly'?"));
  EXPECT_THAT(ErrorOf(Select({.devices = {"t4"}}, matrix_)),
              HasSubstr("only on: a100, h100, mi300x"));
  EXPECT_THAT(ErrorOf(Select({.targets = {"gfx942"}, .devices = {"h100"}}, matrix_)),
              AllOf(HasSubstr("matches none"), HasSubstr("presets: nightly, pr")));
  EXPECT_THAT(ErrorOf(Select({.filter = "("}, matrix_)), HasSubstr("not a regular expression"));
  EXPECT_THAT(ErrorOf(Select({.ids = {""}}, matrix_)), HasSubstr("several IDs begin with"));
  EXPECT_THAT(ErrorOf(Select({.ids = {"a sm80 @ h100"}}, matrix_)),
              HasSubstr("did you mean 'a sm_80 @ h100'?"));
}

TEST_F(SelectionTest, MovedRunsNeverMixIntoTheDeclaredSeries) {
  const std::set<std::string> declared = RunIds(matrix_);
  Manifest manifest = ManifestOf(matrix_);
  EXPECT_THAT(ErrorOf(MoveToDevice(Device("cpu"), matrix_)), HasSubstr("cannot execute any"));
  EXPECT_EQ(MoveToDevice(Device("h100"), matrix_).value(), 1);
  EXPECT_THAT(RunNames(matrix_), ElementsAre("a sm_80 @ h100 (moved)", "b sm_80 @ h100 (moved)"));
  for (const RunConfig& run : matrix_.runs) EXPECT_FALSE(declared.contains(run.id));
  GM_ASSERT_OK(MoveToDevice(Device("h100"), manifest));
  EXPECT_EQ(RunIds(manifest), RunIds(matrix_));
}

TEST_F(SelectionTest, AnotherCompilerGivesNewIds) {
  const Matrix declared = matrix_;
  EXPECT_THAT(ErrorOf(OverrideCompiler(suite_, "nxet", matrix_)),
              HasSubstr("did you mean 'next'?"));
  GM_ASSERT_OK(OverrideCompiler(suite_, "next", matrix_));
  const RunConfig& run = matrix_.runs[0];
  EXPECT_EQ(run.name, "a sm_80 by next @ a100");
  EXPECT_NE(run.id, declared.runs[0].id);
  EXPECT_NE(run.generation->id, declared.generations[0]->id);
  EXPECT_EQ(run.generation, matrix_.generations[0]);
  EXPECT_THAT(run.generation->compile->compiler_spec.command, ElementsAre("next-compile"));
}

TEST(OverrideOptionsTest, WordsNeedNoQuotes) {
  CompileOptions options;
  GM_ASSERT_OK(
      OverrideOptions("split_k=4, math = TF32, style=stream-k, matrix_units=false", options));
  EXPECT_EQ(options, (CompileOptions{.split_k = 4,
                                     .matrix_units = false,
                                     .math = Math::kTf32,
                                     .style = MatmulStyle::kStreamK}));
  EXPECT_THAT(ErrorOf(OverrideOptions("precision=fp16", options)),
              HasSubstr("did you mean 'f16'?"));
}

}  // namespace
}  // namespace gridmark
