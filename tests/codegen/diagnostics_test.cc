#include "absl/strings/str_replace.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr char kNegate[] = R"(func.func @negate(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.negf %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
)";

std::string ErrorFor(const std::string& mlir) {
  return ErrorOf(CompiledModel::Compile(mlir, {.target = "cpu"}));
}

std::string Edited(const char* from, const char* to) {
  return absl::StrReplaceAll(kNegate, {{from, to}});
}

TEST(DiagnosticsTest, ErrorsHaveFileLineAndCause) {
  EXPECT_THAT(ErrorFor(Edited("negf", "nope")),
              AllOf(HasSubstr("model.mlir:2:"), HasSubstr("arith.nope")));
  EXPECT_THAT(ErrorFor(Edited("4x", "?x")),
              AllOf(HasSubstr("model.mlir:1:"), HasSubstr("--dims arg0_0=N")));
  EXPECT_THAT(ErrorFor(Edited("f32", "f8E5M2")),
              AllOf(HasSubstr("model.mlir:1:"), HasSubstr("f8E5M2")));
  EXPECT_THAT(ErrorFor(Edited("4x", "0x")), HasSubstr("from 1 to 2^40 elements"));
  EXPECT_THAT(ErrorFor(Edited("4x", "4000000000x4000000000x")),
              HasSubstr("from 1 to 2^40 elements"));
  EXPECT_THAT(ErrorFor(""), HasSubstr("model.mlir: defines no func.func"));
  EXPECT_THAT(ErrorFor("func.func @f(%x: memref<4xf32>) { return }"), HasSubstr("returns nothing"));
  EXPECT_THAT(ErrorFor("\n" + std::string(100000, '[')),
              HasSubstr("model.mlir:2: brackets nest deeper"));
}

TEST(DiagnosticsTest, FilesAsEditorsSaveThem) {
  const std::string crlf = Edited("\n", "\r\n");
  for (const std::string& text : {crlf, "\xEF\xBB\xBF" + crlf, Utf16(crlf)}) {
    GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model,
                            CompiledModel::Compile(text, {.target = "cpu"}));
    EXPECT_EQ(model.Run({{1, 2, 3, 4}}).value()[0], (Array{-1, -2, -3, -4}));
  }
}

TEST(DiagnosticsTest, TheEntryIsChosenOrAskedFor) {
  const ScratchDir dir;
  const std::string path = dir.Write("two.mlir", kNegate + Edited("@negate", "@other"));
  const auto compile = [&](const char* entry) {
    return CompiledModel::Compile(Model{.source = ModelFile{.path = path, .entry = entry}},
                                  {.target = "cpu"});
  };
  EXPECT_THAT(ErrorOf(compile("")), HasSubstr("--entry: negate, other"));
  EXPECT_THAT(ErrorOf(compile("third")), HasSubstr("no function 'third', only: negate, other"));
  GM_ASSERT_OK(compile("other"));

  const std::string caller = Edited("%r = arith.negf %x : tensor<4xf32>",
                                    "%r = call @negate(%x) : (tensor<4xf32>) -> tensor<4xf32>");
  GM_ASSERT_OK_AND_ASSIGN(
      const CompiledModel model,
      CompiledModel::Compile(kNegate +
                                 absl::StrReplaceAll(caller, {{"func @negate", "func @outer"}}) +
                                 "func.func @main() { return }",
                             {.target = "cpu"}));
  EXPECT_THAT(model.Stage("input.mlir"), HasSubstr("@outer"));
}

TEST(DiagnosticsTest, AnOverrideThatCannotWorkNamesTheLimit) {
  const auto error = [](const char* target, CompileOptions options) {
    return ErrorOf(CompiledModel::Compile(MatmulModel({.m = 512, .n = 512, .k = 512}),
                                          {.target = target, .options = options}));
  };
  EXPECT_THAT(error("sm_90a", {.tile_m = 32}),
              HasSubstr("tile_m must be a power of two from 64 to 256"));
  EXPECT_THAT(error("sm_90a", {.tile_n = 100}), HasSubstr("tile_n must be a multiple of 16"));
  EXPECT_THAT(error("sm_80", {.tile_m = 128, .tile_n = 256, .stages = 8}),
              HasSubstr("shared memory"));
  EXPECT_THAT(error("gfx942", {.tile_k = 16}), HasSubstr("tile_k must be a power of two from 32"));
  EXPECT_THAT(ErrorOf(CompiledModel::Compile(kNegate, {.target = "cpu", .flags = {"-O9"}})),
              HasSubstr("no flag '-O9'"));
}

}  // namespace
}  // namespace gridmark
