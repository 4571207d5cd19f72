// Matmul kernels against exact arithmetic. On small integers every order of summing gives the same
// bits, so results must be equal.
#include "codegen/hardware.h"
#include "support/json.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::HasSubstr;
using enum ElementType;

void ExpectExact(const MatmulShape& shape, const CompileConfig& config,
                 const std::string& path = "") {
  SCOPED_TRACE(DumpJson(shape) + DumpJson(config.options));
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model,
                          CompiledModel::Compile(MatmulModel(shape), config));
  EXPECT_THAT(model.Stage("dispatches.txt"), HasSubstr(path));
  std::mt19937 random(shape.k);
  const int limit = shape.dtype == kI8 ? 127 : 3;
  const Array a = SmallIntegers(shape.batch * shape.m * shape.k, random, limit);
  const Array b = SmallIntegers(shape.batch * shape.n * shape.k, random, limit);
  GM_ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, model.Run({a, b}));
  ASSERT_TRUE(outputs.at(0) == ExactMatmul(shape, a, b)) << model.Stage("dispatches.txt");
}

ElementType WideResult(ElementType type) { return type == kI8 ? kI32 : kF32; }

class MatmulTest : public testing::TestWithParam<std::tuple<const char*, ElementType>> {
 protected:
  const std::string target_ = std::get<0>(GetParam());
  const ElementType type_ = std::get<1>(GetParam());
};

// Sizes are multiples of 16, which kernels read in place, or odd ones, which they pack first.
TEST_P(MatmulTest, RandomShapesLayoutsAndSchedules) {
  std::seed_seq seed(target_.begin(), target_.end());
  std::mt19937 random(seed);
  random.discard(1000 * static_cast<int>(type_));
  const auto pick = [&](std::vector<int> choices) { return choices[random() % choices.size()]; };
  const auto size = [&](int limit) {
    return pick({1, 1, 0}) ? 16 + random() % limit / 16 * 16 : 1 + random() % limit;
  };
  for (int i = 0; i < 8; ++i) {
    MatmulShape shape{.batch = pick({1, 1, 3}),
                      .dtype = type_,
                      .transpose_a = i % 2 == 1,
                      .transpose_b = i / 2 % 2 == 1};
    shape.m = size(100);
    shape.n = size(100);
    shape.k = size(400);
    shape.out_dtype = type_ == kI8 || pick({0, 1}) ? WideResult(type_) : type_;
    ExpectExact(shape, {.target = target_,
                        .options = {.split_k = pick({0, 1, 3}),
                                    .math = Math::kTf32,
                                    .tile_m = pick({0, 32, 64}),
                                    .tile_n = pick({0, 16, 64}),
                                    .stages = pick({0, 2, 4})}});
  }
}

TEST_P(MatmulTest, WithoutMatrixUnits) {
  const char* path = target_ == "cpu" ? "vector" : "fma 64x32";
  for (const bool transposed : {false, true}) {
    ExpectExact({2, 80, 48, 48, type_, WideResult(type_), transposed, transposed},
                {.target = target_, .options = {.matrix_units = false, .tile_m = 64, .tile_n = 32}},
                path);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, MatmulTest,
                         testing::Combine(testing::Values("sm_80", "gfx942", "cpu"),
                                          testing::Values(kF16, kBF16, kF32, kI8)),
                         [](const auto& info) {
                           return absl::StrCat(std::get<0>(info.param), "_",
                                               ElementTypeName(std::get<1>(info.param)));
                         });

TEST(MatmulEdgeTest, TheTilesOfLargeProblems) {
  const CompileOptions large = {.split_k = 1, .tile_m = 128, .tile_n = 256};
  ExpectExact({1, 136, 264, 264, kF16, kF16}, {.target = "sm_80", .options = large},
              "mma.sync 128x256");
  ExpectExact({1, 136, 264, 136, kBF16, kBF16}, {.target = "gfx942", .options = large},
              "mfma 128x256");
  ExpectExact({1, 530, 601, 517, kF32, kF32}, {.target = "cpu"}, "vector");
}

TEST(MatmulEdgeTest, SizesOfOne) {
  for (const char* target : {"sm_80", "gfx942", "cpu"}) {
    ExpectExact({1, 1, 1, 1, kF16, kF16}, {.target = target});
    ExpectExact({1, 40, 1, 64, kF16, kF16}, {.target = target});
    ExpectExact({2, 1, 24, 1, kF16, kF16}, {.target = target});
  }
}

TEST(MatmulEdgeTest, ABandOfTileRowsThatIsCutShort) {
  ExpectExact({1, 2100, 24, 8, kF16, kF16},
              {.target = "sm_80", .options = {.tile_m = 256, .tile_n = 16}});
}

TEST(MatmulEdgeTest, OlderGpusUseTheirOwnInstructions) {
  const auto expect = [](const char* target, ElementType type, const char* path) {
    ExpectExact({1, 48, 80, 208, type, WideResult(type)},
                {.target = target, .options = {.math = Math::kTf32}}, path);
  };
  expect("sm_75", kF16, "mma.sync");
  expect("sm_75", kI8, "mma.sync");
  expect("sm_75", kBF16, "fma");
  expect("sm_75", kF32, "fma");
  expect("gfx90a", kBF16, "mfma");
  expect("gfx90a", kI8, "mfma");
}

TEST(MatmulEdgeTest, OlderCpus) {
  if (codegen::HostCpuLevel() < "x86-64-v3") GTEST_SKIP() << "needs an x86-64 CPU with AVX2";
  for (const char* level : {"--cpu-level=x86-64", "--cpu-level=x86-64-v3"}) {
    for (const ElementType type : {kF16, kBF16}) {
      ExpectExact({1, 33, 50, 70, type, type}, {.target = "cpu", .flags = {level}});
    }
  }
}

TEST(MatmulEdgeTest, F32StaysF32UnlessTf32IsAllowed) {
  const MatmulShape shape{1, 1, 1, 1, kF32, kF32};
  const auto product = [&](Math math) {
    return CompileShape(shape, "sm_80", {.math = math}).Run({{1 + 0x1p-20}, {1}}).value()[0][0];
  };
  EXPECT_EQ(product(Math::kExact), 1 + 0x1p-20);
  EXPECT_EQ(product(Math::kTf32), 1);
}

}  // namespace
}  // namespace gridmark
