// The generated operations against their definitions, on every kind of kernel that can run here.
#include <cmath>
#include <numeric>

#include "support/json.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::StartsWith;
using enum ElementType;

auto IsNamed(const char* kind) { return Field(&KernelStatistics::name, StartsWith(kind)); }

class OperationTest : public testing::TestWithParam<const char*> {
 protected:
  Array Random(int64_t count, int limit = 3) { return SmallIntegers(count, random_, limit); }
  int64_t Between(int low, int high) { return low + random_() % (high - low + 1); }

  std::mt19937 random_{7};
};

INSTANTIATE_TEST_SUITE_P(Targets, OperationTest, testing::Values("cpu", "sm_75", "sm_80", "gfx942"),
                         [](const auto& info) { return info.param; });

TEST_P(OperationTest, ConvolutionsAreExactOnSmallIntegers) {
  for (int i = 0; i < 12; ++i) {
    ConvShape s;
    s.groups = std::array{1, 1, 2, 8}[i / 2 % 4];
    s.c = s.groups * (s.groups == 8 ? 1 : i % 3 == 0 ? 3 : 16);
    s.k = s.groups * (s.groups == 8 ? 1 : Between(2, 20));
    for (int64_t* small : {&s.n, &s.stride_h, &s.stride_w, &s.dilation_h, &s.dilation_w})
      *small = Between(1, 2);
    for (int64_t* side : {&s.h, &s.w}) *side = Between(6, 11);
    for (int64_t* side : {&s.r, &s.s}) *side = Between(1, 3);
    for (int64_t* pad : {&s.pad_h, &s.pad_w}) *pad = Between(0, 2);
    s.layout = i % 2 == 0 ? ConvLayout::kNchw : ConvLayout::kNhwc;
    s.dtype = std::array{kF16, kF16, kF32, kI8, kF16}[i % 5];
    s.out_dtype = s.dtype == kI8 ? kI32 : kF32;
    SCOPED_TRACE(DumpJson(ShapeJson(s)));
    const Array image = Random(s.n * s.c * s.h * s.w),
                filter = Random(s.k * s.c / s.groups * s.r * s.s);
    const CompiledModel model = CompileShape(s, GetParam());
    EXPECT_EQ(model.Run({image, filter}).value()[0], ExactConvolution(s, image, filter));
    EXPECT_EQ(model.RunReference({image, filter}).value()[0], ExactConvolution(s, image, filter));
  }
}

TEST_P(OperationTest, AttentionIsOneKernelOnAGpu) {
  for (const AttentionShape& s :
       {AttentionShape{2, 2, 2, 40, 150, 32, 32}, AttentionShape{1, 4, 2, 150, 150, 64, 48, true},
        AttentionShape{1, 1, 1, 1, 19, 21, 5}}) {
    SCOPED_TRACE(DumpJson(ShapeJson(s)));
    const int64_t keys = s.batch * s.heads_kv * s.seq_kv;
    const Array q = Random(s.batch * s.heads_q * s.seq_q * s.head_dim_qk, 2),
                k = Random(keys * s.head_dim_qk, 2), v = Random(keys * s.head_dim_v);
    const CompiledModel model = CompileShape(s, GetParam());
    EXPECT_THAT(model.Run({q, k, v}).value()[0],
                Pointwise(DoubleNear(5e-3), ExactAttention(s, q, k, v)));
    if (GetParam() != std::string("cpu") && s.head_dim_qk % 8 == 0) {
      EXPECT_THAT(model.kernels(), ElementsAre(IsNamed("attention")));
    }
  }
}

TEST_P(OperationTest, SoftmaxIsOneKernelAtAnyLength) {
  for (const int64_t cols : {2, 24, 1000, 4099, 70000}) {
    const int64_t rows = cols < 2000 ? 9 : 2;
    const CompiledModel model = CompileShape(SoftmaxShape{rows, cols, kF32}, GetParam());
    const Array x = Random(rows * cols);
    const Array expected = ExactSoftmax(x, cols);
    EXPECT_THAT(model.Run({x}).value()[0], Pointwise(DoubleNear(1e-3 / cols), expected)) << cols;
    EXPECT_THAT(model.kernels(), ElementsAre(IsNamed("reduce"))) << cols;
  }
}

TEST_P(OperationTest, LayerNormIsOneKernel) {
  for (const int64_t cols : {40, 1027, 4096}) {
    const CompiledModel model = CompileShape(LayerNormShape{3, cols, kF16}, GetParam());
    const Array x = Random(3 * cols), scale = Random(cols), bias = Random(cols);
    Array expected;
    for (auto row = x.begin(); row != x.end(); row += cols) {
      const double mean = std::accumulate(row, row + cols, 0.0) / cols;
      const double variance = std::inner_product(row, row + cols, row, 0.0) / cols - mean * mean;
      for (int64_t j = 0; j < cols; ++j)
        expected.push_back((row[j] - mean) / std::sqrt(variance + 1e-5) * scale[j] + bias[j]);
    }
    EXPECT_THAT(model.Run({x, scale, bias}).value()[0], Pointwise(DoubleNear(5e-3), expected));
    EXPECT_THAT(model.kernels(), ElementsAre(IsNamed("reduce"))) << cols;
  }
}

TEST(HopperTest, TmaGathersAConvolutionsWindows) {
  ConvShape s;
  s.n = 2;
  s.c = s.k = 64;
  s.h = s.w = 28;
  s.r = s.s = 3;
  s.pad_h = s.pad_w = 1;
  s.stride_w = 2;
  s.layout = ConvLayout::kNhwc;
  const CompiledModel model = CompileShape(s, "sm_90a");
  EXPECT_THAT(model.kernels(), Contains(IsNamed("conv")));
  const TensorMap map = model.program().executable.launches[0].arguments[0].tensor_map.value();
  EXPECT_THAT(map.dims, ElementsAre(64, 28, 28, 2));
  EXPECT_THAT(map.im2col.value().lower_corner, ElementsAre(-1, -1));
  EXPECT_THAT(map.im2col->upper_corner, ElementsAre(-2, -1));
  EXPECT_THAT(map.im2col->element_strides, ElementsAre(1, 2, 1, 1));
}

TEST(HopperTest, AttentionFitsInItsRegisters) {
  for (const int64_t size : {64, 128, 256}) {
    const CompiledModel model =
        CompileShape(AttentionShape{4, 16, 16, 2048, 2048, size, size}, "sm_90a");
    EXPECT_THAT(model.kernels().at(0).schedule, HasSubstr("wgmma"));
    EXPECT_EQ(model.kernels()[0].spill_bytes, 0) << size;
    EXPECT_EQ(model.kernels()[0].registers, 168) << size;
  }
}

}  // namespace
}  // namespace gridmark
