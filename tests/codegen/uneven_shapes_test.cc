// The kernels for shapes that would leave a tiled one idle: thin, depthwise, or few and long.
#include "support/json.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using enum ElementType;
using enum ConvLayout;

// Compiles it, and expects `schedule` among its dispatches.
CompiledModel CompileAs(const ModelSource& shape, const char* target, const char* schedule) {
  CompiledModel model = CompileShape(shape, target);
  EXPECT_THAT(model.Stage("dispatches.txt"), HasSubstr(schedule));
  return model;
}

ConvShape SquareConv(int64_t c, int64_t k, int64_t groups, ConvLayout layout, int64_t side = 9,
                     int64_t taps = 3) {
  return {.n = 2,
          .c = c,
          .h = side,
          .w = side,
          .k = k,
          .r = taps,
          .s = taps,
          .pad_h = taps / 2,
          .pad_w = taps / 2,
          .groups = groups,
          .layout = layout,
          .out_dtype = kF32};
}

void ExpectExact(const ConvShape& s, const char* target, const char* schedule) {
  SCOPED_TRACE(DumpJson(ShapeJson(s)));
  std::mt19937 random(7);
  const Array image = SmallIntegers(s.n * s.c * s.h * s.w, random);
  const Array filter = SmallIntegers(s.k * s.c / s.groups * s.r * s.s, random);
  EXPECT_EQ(CompileAs(s, target, schedule).Run({image, filter}).value()[0],
            ExactConvolution(s, image, filter));
}

TEST(ThinConvolutionTest, FewChannelsOrFilters) {
  ExpectExact(SquareConv(24, 21, 1, kNhwc), "sm_80", "thin mma.sync 128x24");
  ExpectExact(SquareConv(16, 72, 1, kNchw), "sm_90a", "thin mma.sync 128x40");
}

TEST(ThinConvolutionTest, TheChannelsOfAnUnpaddedImageCountTheSame) {
  for (const auto& [channels, schedule] :
       {std::pair(16, "thin mma.sync"), std::pair(128, "windows by TMA")}) {
    for (const int stride : {1, 2}) {
      ConvShape s = SquareConv(channels, 16, 1, kNhwc);
      s.pad_h = s.pad_w = 0;
      s.stride_h = s.stride_w = stride;
      s.r = 1;
      ExpectExact(s, "sm_90a", schedule);
    }
  }
}

TEST(ThinConvolutionTest, TmaGathersTheWindowsOfWiderGroups) {
  ExpectExact(SquareConv(128, 128, 2, kNhwc), "sm_90a", "windows by TMA");
}

TEST(ThinConvolutionTest, ChannelsAreNotPaddedIfTheWindowsAreCopiedAnyway) {
  ConvShape s = SquareConv(3, 64, 1, kNchw);
  s.dtype = kF32;
  EXPECT_THAT(CompileShape(s, "sm_90a", {.math = Math::kTf32}).Stage("dispatches.txt"),
              testing::StartsWith("pack_0: copy to 162 aligned rows of 32\n"));
}

TEST(ThinConvolutionTest, ChannelsArePaddedToAChunk) {
  ExpectExact(SquareConv(31, 16, 1, kNhwc), "sm_80", "aligned rows of 32");
  ExpectExact(SquareConv(3, 16, 1, kNchw), "sm_80", "aligned rows of 8");
  ExpectExact(SquareConv(31, 16, 1, kNhwc), "gfx942", "aligned rows of 32");
}

TEST(ThinConvolutionTest, AnImageOfOneColumn) {
  for (const ConvLayout layout : {kNchw, kNhwc}) {
    ConvShape s = SquareConv(7, 16, 1, layout);
    s.w = 1;
    s.stride_h = s.stride_w = 2;
    ExpectExact(s, "sm_80", "conv");
  }
}

TEST(ThinConvolutionTest, NeighbouringGroupsAreMerged) {
  ExpectExact(SquareConv(64, 64, 16, kNhwc), "sm_90a", "thin mma.sync 128x32");
  ExpectExact(SquareConv(48, 24, 6, kNhwc), "sm_80", "thin mma.sync 128x16");
}

// Only a device of one multiprocessor is filled by an image that is quick to emulate.
TEST(DepthwiseTest, AThreadSlidesAlongALine) {
  for (const auto& [layout, schedule] :
       {std::pair(kNhwc, "7 pixels of 4 channels"), std::pair(kNchw, "7 pixels of 1 channel")}) {
    const ConvShape s = SquareConv(24, 24, 24, layout, /*side=*/13, /*taps=*/5);
    std::mt19937 random(7);
    const Array image = SmallIntegers(s.n * s.c * s.h * s.w, random);
    const Array filter = SmallIntegers(s.k * s.r * s.s, random);
    const CompiledModel model =
        CompiledModel::Compile(Model{.source = s},
                               {.target = "sm_80", .limits = {.multiprocessors = 1}})
            .value();
    EXPECT_THAT(model.Stage("dispatches.txt"), HasSubstr(schedule));
    EXPECT_EQ(model.Run({image, filter}).value()[0], ExactConvolution(s, image, filter));
  }
}

TEST(LongRowTest, AClusterSharesASoftmax) {
  std::mt19937 random(7);
  for (const int64_t cols : {32768, 25001}) {
    const Array x = SmallIntegers(2 * cols, random, 6);
    const CompiledModel model =
        CompileAs(SoftmaxShape{2, cols, kF32}, "sm_90a", "in clusters of 8 blocks");
    const Array forward = model.Run({x}).value()[0];
    EXPECT_EQ(model.Run({x}, {emulator::Order::kBackward}).value()[0], forward);
    EXPECT_THAT(forward, Pointwise(DoubleNear(1e-8), ExactSoftmax(x, cols)));
  }
}

TEST(LongRowTest, BlocksShareAProductWithAVector) {
  std::mt19937 random(7);
  for (const MatmulShape& s : {MatmulShape{1, 1, 20, 3000, kF32, kF32},
                               MatmulShape{1, 1, 2, 30001, kF32, kF32, false, true}}) {
    const Array a = SmallIntegers(s.k, random);
    const Array b = SmallIntegers(s.n * s.k, random);
    const CompiledModel model = CompileShape(s, "gfx942", {.style = MatmulStyle::kRows});
    EXPECT_THAT(model.Stage("dispatches.txt"), HasSubstr(" in each of "));
    EXPECT_EQ(model.Run({a, b}).value()[0], ExactMatmul(s, a, b));
  }
}

TEST(DecodeTest, TheKeysAreSplit) {
  const AttentionShape s{1, 4, 1, 1, 4100, 16, 24};
  std::mt19937 random(7);
  const Array q = SmallIntegers(4 * 16, random, 2);
  const Array k = SmallIntegers(4100 * 16, random, 2);
  const Array v = SmallIntegers(4100 * 24, random, 2);
  for (const char* target : {"sm_90a", "sm_80", "gfx942"}) {
    EXPECT_THAT(CompileAs(s, target, "keys in ").Run({q, k, v}).value()[0],
                Pointwise(DoubleNear(1e-3), ExactAttention(s, q, k, v)));
  }
}

TEST(OverlapTest, OnlyTheLaterLaunchesOfHopperStartEarly) {
  const auto early = [](const ModelSource& shape, const char* target) {
    const CompiledModel model = CompileAs(shape, target, "");
    std::vector<bool> flags;
    for (const Launch& launch : model.program().executable.launches)
      flags.push_back(launch.starts_early);
    // Every kernel waits, or none does.
    EXPECT_EQ(model.Stage("kernels.ptx").find("griddepcontrol.wait") != std::string::npos,
              flags.back());
    return flags;
  };
  const MatmulShape unaligned{1, 64, 64, 67};
  EXPECT_THAT(early(unaligned, "sm_90a"), testing::ElementsAre(false, true));
  EXPECT_THAT(early(unaligned, "sm_80"), testing::ElementsAre(false, false));
  EXPECT_THAT(early(MatmulShape{1, 64, 64, 64}, "sm_90a"), testing::ElementsAre(false));
}

}  // namespace
}  // namespace gridmark
