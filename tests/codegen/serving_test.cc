// The operations of served models against their definitions, on every kind of kernel.
#include "definitions/serving.h"

#include <cmath>
#include <numeric>

#include "support/json.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;
using enum ElementType;

class ServingTest : public testing::TestWithParam<std::string> {
 protected:
  static CompiledModel Build(const ServingOperation& operation) {
    const Model model{.serving = std::make_shared<ServingOperation>(operation)};
    return CompiledModel::Compile(model, {.target = GetParam()}).value();
  }

  static bool HasMmaSync() { return GetParam().starts_with("sm_"); }

  static int CountTimedLaunches(const CompiledModel& model) {
    return std::ranges::count(model.program().executable.launches, false, &Launch::setup);
  }

  Array Numbers(int64_t count, int limit = 2) { return SmallIntegers(count, random_, limit); }

 private:
  std::mt19937 random_{7};
};

INSTANTIATE_TEST_SUITE_P(Targets, ServingTest, testing::Values("cpu", "sm_80", "sm_90a", "gfx942"),
                         [](const auto& info) { return info.param; });

TEST_P(ServingTest, RmsNorm) {
  const Array x = Numbers(3 * 40);
  const Array scale = Numbers(40);
  Array expected;
  for (auto row = x.begin(); row != x.end(); row += 40) {
    const double root = std::sqrt(std::inner_product(row, row + 40, row, 0.0) / 40 + 1e-5);
    for (int i = 0; i < 40; ++i) expected.push_back(row[i] / root * scale[i]);
  }
  const CompiledModel model = Build({RmsNormShape{3, 40, kF32}});
  EXPECT_EQ(CountTimedLaunches(model), 1);
  EXPECT_THAT(model.Run({x, scale}).value()[0], Pointwise(DoubleNear(1e-5), expected));
}

TEST_P(ServingTest, Rope) {
  const Array x = Numbers(3 * 2 * 16);
  const Array cosines = Numbers(3 * 8);
  const Array sines = Numbers(3 * 8);
  Array expected;
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t angle = i / 32 * 8 + i % 8;
    expected.push_back(x[i] * cosines[angle] + (i % 16 < 8 ? -x[i + 8] : x[i - 8]) * sines[angle]);
  }
  const CompiledModel model = Build({RopeShape{3, 2, 16}});
  EXPECT_EQ(CountTimedLaunches(model), 1);
  EXPECT_EQ(model.Run({x, cosines, sines}).value()[0], expected);
}

TEST_P(ServingTest, PagedAttentionReadsItsPagesInPlace) {
  // The last page is not full. Of 38 pages, the i-th is at 23 * i modulo 38.
  const PagedAttentionShape s{
      .batch = 2, .heads_q = 6, .heads_kv = 2, .seq_kv = 300, .head_dim = 16, .page_size = 16};
  const Array queries = Numbers(2 * 6 * 16);
  const Array caches[] = {Numbers(38 * 16 * 2 * 16), Numbers(38 * 16 * 2 * 16)};
  const auto in_order = [](const Array& cache) {
    Array rows;
    for (int head = 0; head < 2 * 2; ++head) {
      for (int token = 0; token < 300; ++token) {
        const int page = (head / 2 * 19 + token / 16) * 23 % 38;
        const auto row = cache.begin() + ((page * 16 + token % 16) * 2 + head % 2) * 16;
        rows.insert(rows.end(), row, row + 16);
      }
    }
    return rows;
  };
  const CompiledModel model = Build({s});
  EXPECT_THAT(
      model.Run({queries, caches[0], caches[1]}).value()[0],
      Pointwise(DoubleNear(3e-3), ExactAttention({2, 6, 2, 1, 300, 16, 16}, queries,
                                                 in_order(caches[0]), in_order(caches[1]))));
  if (GetParam() == "cpu") return;
  EXPECT_THAT(model.Stage("dispatches.txt"), HasSubstr("keys in 2 parts"));
  EXPECT_EQ(CountTimedLaunches(model), 2);
}

TEST_P(ServingTest, GroupedMatmulIsOneKernel) {
  // Large blocks look their expert up. With many small ones, every expert multiplies all rows.
  for (const int64_t block : {136, 1}) {
    const GroupedMatmulShape s{.experts = 3, .m = 5 * block, .n = 24, .k = 40, .block = block};
    const Array a = Numbers(s.m * s.k);
    const Array b = Numbers(s.experts * s.n * s.k);
    Array chosen;
    for (const int expert : {0, 0, 0, 1, 2})
      chosen.insert(chosen.end(), b.begin() + expert * s.n * s.k,
                    b.begin() + (expert + 1) * s.n * s.k);
    const CompiledModel model = Build({s});
    EXPECT_EQ(model.Run({a, b}).value()[0],
              ExactMatmul({5, block, s.n, s.k, kF16, kF16, false, true}, a, chosen));
    EXPECT_EQ(CountTimedLaunches(model), 1);
  }
}

TEST_P(ServingTest, QuantizedWeightsStayQuantized) {
  using enum WeightFormat;
  // Ragged columns; several rounds of units with a ragged last; several tiles of rows; many rows.
  const QuantizedMatmulShape shapes[] = {
      {1, 20, 128, kInt4, 32, kF16},  {2, 16, 4224, kInt4, 128, kBF16},
      {19, 40, 256, kInt4, 64, kF16}, {3, 16, 256, kInt8, 256, kBF16},
      {1, 16, 128, kInt8, 32, kF16},  {1, 64, 128, kFp8, 32, kF16},
      {9, 32, 128, kFp8, 32, kBF16},  {72, 16, 128, kInt4, 32, kF16}};
  for (const QuantizedMatmulShape& s : shapes) {
    SCOPED_TRACE(DumpJson(Json(s)));
    const bool is_fp8 = s.weights == kFp8;
    const Array a = Numbers(s.m * s.k, 1);
    Array codes = Numbers(s.n * s.k / (s.weights == kInt4 ? 2 : 1), is_fp8 ? 7 : 127);
    // These include subnormal numbers.
    if (is_fp8)
      std::ranges::transform(codes, codes.begin(), [](double code) { return code / 256; });
    Array scales = Numbers(s.n * s.k / s.group / (is_fp8 ? s.group : 1), 1);
    std::ranges::transform(scales, scales.begin(), [](double power) { return std::exp2(power); });
    Array weights;
    for (int64_t i = 0; i < s.n * s.k; ++i) {
      const double code =
          s.weights == kInt4 ? (static_cast<int>(codes[i / 2]) >> i % 2 * 4 & 15) - 8 : codes[i];
      weights.push_back(
          code * scales[i / s.k / (is_fp8 ? s.group : 1) * (s.k / s.group) + i % s.k / s.group]);
    }
    const CompiledModel model = Build({s});
    EXPECT_EQ(model.Run({a, codes, scales}).value()[0],
              ExactMatmul({1, s.m, s.n, s.k, s.dtype, s.dtype, false, true}, a, weights));
    const std::string dispatches = model.Stage("dispatches.txt");
    if (HasMmaSync() && s.m <= 64) {
      EXPECT_THAT(dispatches, HasSubstr("mma.sync on"));
      EXPECT_EQ(CountTimedLaunches(model), 1);
    } else {
      EXPECT_THAT(dispatches, Not(HasSubstr("at set-up")));
    }
  }
}

}  // namespace
}  // namespace gridmark
