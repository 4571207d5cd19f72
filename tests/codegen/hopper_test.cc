// Every style of sm_90a kernel in the emulator: it is right, and with a wait removed it is not.
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "codegen/tunables.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using emulator::Order;
using ::testing::HasSubstr;
using enum ElementType;
using enum MatmulStyle;

struct Case {
  std::string name;
  ModelSource shape;
  CompileOptions options;
  std::string schedule;                        // That it must get.
  std::vector<std::string> instructions = {};  // That its PTX must have.
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

// Attention takes a schedule only from tuning.
CompiledModel CompileCase(const Case& c) {
  const Model model{.source = c.shape};
  CompileConfig config{.target = "sm_90a"};
  if (!std::holds_alternative<AttentionShape>(c.shape)) {
    config.options = c.options;
  } else if (c.options.tile_m != 0) {
    const std::string key = ListTunables(MakeGeneration("test", model, config)).value().at(0).key();
    config.tuned[key] = c.options;
  }
  return CompiledModel::Compile(model, config).value();
}

// A compiled case, with inputs and the output that its operation's definition gives. The inputs are
// small integers, so that a product is exact in any order of summing.
class Trial {
 public:
  explicit Trial(const Case& c)
      : model_(CompileCase(c)),
        // Stream-K's blocks wait for each other. Any other kernel gets few, with many tiles each.
        multiprocessors_(c.options.style == kStreamK ? 132 : 2) {
    std::mt19937 random(7);
    for (const Buffer& buffer : model_.program().executable.buffers) {
      if (buffer.role != BufferRole::kInput) continue;
      inputs_.push_back(SmallIntegers(buffer.ElementCount(), random, buffer.type == kI8 ? 127 : 2));
    }
    std::visit([this](const auto& shape) { Expect(shape); }, c.shape);
  }

  const CompiledModel& model() const { return model_; }
  std::string ir() const { return model_.Stage("-kernels.ll"); }

  // The first fault or wrong element in either order of threads.
  absl::Status Check(const std::string& ir) const {
    // Stream-K must leave its flags clear for the next launch, so they count as an output.
    Compilation compilation = model_.compilation();
    for (Buffer& buffer : compilation.program.executable.buffers) {
      if (buffer.name.starts_with("flags")) buffer.role = BufferRole::kOutput;
    }
    const CompiledModel exposed(std::move(compilation), "sm_90a");
    for (const Order order : {Order::kForward, Order::kBackward}) {
      GM_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                          exposed.RunEdited(ir, inputs_, {order, multiprocessors_}));
      if (outputs.at(0).size() != expected_.size()) return absl::InternalError("a wrong size");
      for (size_t i = 0; i < expected_.size(); ++i) {
        if (std::abs(outputs[0][i] - expected_[i]) <= tolerance_) continue;
        return absl::InternalError(absl::StrCat("a wrong result: element ", i, " is ",
                                                outputs[0][i], ", not ", expected_[i]));
      }
      if (outputs.size() > 1 && outputs[1] != Array(outputs[1].size()))
        return absl::InternalError("a flag is left set");
    }
    return absl::OkStatus();
  }

 private:
  void Expect(const MatmulShape& shape) {
    expected_ = ExactMatmul(shape, inputs_[0], inputs_[1]);
    if (!shape.bias_gelu) return;
    for (size_t i = 0; i < expected_.size(); ++i) {
      const double x = expected_[i] + inputs_[2][i % shape.n];
      expected_[i] = x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    }
    tolerance_ = 2e-3;  // Half a step of f16 below 4, from where on GELU is nearly x.
  }
  void Expect(const ConvShape& shape) {
    expected_ = ExactConvolution(shape, inputs_[0], inputs_[1]);
  }
  void Expect(const AttentionShape& shape) {
    expected_ = ExactAttention(shape, inputs_[0], inputs_[1], inputs_[2]);
    tolerance_ = shape.dtype == kBF16 ? 2e-2 : 2.5e-3;  // Weights and results are rounded.
  }
  void Expect(const auto& /*other*/) { FAIL() << "this operation has no wgmma kernel"; }

  const CompiledModel model_;
  const int multiprocessors_;
  std::vector<Array> inputs_;
  Array expected_;
  double tolerance_ = 0;
};

CompileOptions Tiled(MatmulStyle style, int tile_m, int tile_n, int stages, int cluster = 1,
                     int split_k = 1) {
  return {.split_k = split_k,
          .math = Math::kTf32,
          .tile_m = tile_m,
          .tile_n = tile_n,
          .stages = stages,
          .style = style,
          .cluster = cluster};
}

CompileOptions WithTileK(int tile_k, CompileOptions options) {
  options.tile_k = tile_k;
  return options;
}

constexpr char kTmaStore[] = "global.shared::cta.tile.bulk_group";
constexpr char kMulticast[] = "multicast::cluster";
constexpr char kIm2col[] = "im2col";

// No size is a multiple of its tile's, and the steps of k go round the ring more than once.
// A MatmulShape is {batch, m, n, k, dtype, out_dtype, transpose_a, transpose_b, bias_gelu}.
const Case kCooperative = {"Cooperative",
                           MatmulShape{1, 264, 88, 328},
                           Tiled(kTiles, 128, 48, 3),
                           "wgmma 128x48x64, 3 stages",
                           {"m64n48k16.f32.f16.f16", "setmaxnreg", kTmaStore}};
const Case kPingPongs = {"PingPong", MatmulShape{1, 200, 40, 328, kF16, kF16, false, true},
                         Tiled(kPingPong, 64, 16, 2), "wgmma 64x16x64, 2 stages, ping-pong"};
// 12 tiles of 25 steps: a tile has a dozen blocks, and some blocks have parts of two tiles.
const Case kStreamed = {"StreamK",
                        MatmulShape{1, 184, 56, 1576, kF16, kF32},
                        Tiled(kStreamK, 64, 16, 2),
                        "wgmma 64x16x64, 2 stages, stream-k",
                        {"ld.acquire.gpu"}};
// Three rows of tiles, so a block of the last cluster has none.
const Case kClustered = {"Cluster",
                         MatmulShape{1, 136, 40, 328},
                         Tiled(kTiles, 64, 32, 2, /*cluster=*/2),
                         "wgmma 64x32x64, 2 stages, clusters of 2",
                         {kMulticast}};
const Case kFp8s = {"Fp8",
                    MatmulShape{1, 136, 40, 400, kFp8, kF32, false, true},
                    Tiled(kTiles, 128, 32, 2),
                    "wgmma 128x32x128, 2 stages",
                    {"m64n32k32.f32.e4m3.e4m3"}};
// 96 columns of f32 pass through the staging memory in three rounds.
const Case kWideResult = {"WideResult",
                          MatmulShape{1, 136, 88, 72, kF16, kF32},
                          Tiled(kTiles, 64, 96, 2),
                          "wgmma 64x96x64, 2 stages",
                          {kTmaStore}};
// An AttentionShape is {batch, heads_q, heads_kv, seq_q, seq_kv, head_dim_qk, head_dim_v, causal}.
const Case kAttention = {"Attention",
                         AttentionShape{1, 2, 1, 100, 530, 24, 16},
                         {.tile_m = 64, .tile_n = 112},
                         "wgmma, 64 queries by 112 keys, 8 stages"};

ConvShape Convolution(int64_t images, int64_t channels, ElementType type) {
  return {.n = images,
          .c = channels,
          .h = 13,
          .w = 21,
          .k = 24,
          .r = 3,
          .s = 2,
          .stride_w = 2,
          .pad_h = 2,
          .pad_w = 1,
          .dilation_h = 2,
          .layout = ConvLayout::kNhwc,
          .dtype = type,
          .out_dtype = kF32};
}

const Case kCases[] = {
    kCooperative,
    kPingPongs,
    kStreamed,
    kClustered,
    kFp8s,
    kWideResult,
    kAttention,
    {"TheTileOfLargeProblems",
     MatmulShape{1, 136, 264, 328},
     Tiled(kTiles, 128, 256, 0),
     "wgmma 128x256x64, 4 stages",
     {"m64n256k16"}},
    {"TallTileOfTransposedOperands",
     MatmulShape{2, 264, 40, 136, kBF16, kBF16, true, true},
     Tiled(kTiles, 256, 32, 2),
     "wgmma 256x32x64, 2 stages",
     {"m64n32k16.f32.bf16.bf16", "tensor.3d"}},
    {"DeepTile", MatmulShape{1, 72, 88, 328, kF16, kF16, true, false},
     WithTileK(128, Tiled(kTiles, 64, 80, 2)), "wgmma 64x80x128, 2 stages"},
    {"SplitK", MatmulShape{2, 72, 40, 456}, Tiled(kTiles, 64, 32, 2, 1, /*split_k=*/3),
     "wgmma 64x32x64, 2 stages, split-k 3"},
    {"PingPongInClusters",
     MatmulShape{1, 264, 72, 200, kF16, kF16, false, true},
     Tiled(kPingPong, 128, 32, 3, /*cluster=*/2),
     "wgmma 128x32x64, 3 stages, ping-pong, clusters of 2",
     {kMulticast}},
    // 144 tiles of 3 steps, so a block has whole tiles too.
    {"StreamKOverWholeTiles", MatmulShape{3, 248, 184, 136, kF16, kF16}, Tiled(kStreamK, 64, 16, 2),
     "wgmma 64x16x64, 2 stages, stream-k"},
    {"I8",
     MatmulShape{1, 136, 40, 400, kI8, kI32, false, true},
     Tiled(kPingPong, 64, 32, 2),
     "wgmma 64x32x128, 2 stages, ping-pong",
     {"m64n32k32.s32.s8.s8"}},
    {"Tf32",
     MatmulShape{1, 136, 40, 108, kF32, kF32},
     WithTileK(64, Tiled(kTiles, 128, 32, 2)),
     "wgmma 128x32x64, 2 stages",
     {"m64n32k8.f32.tf32.tf32"}},
    // TMA can address none of the three, so two are packed and the third is stored directly.
    {"OddSizes", MatmulShape{3, 67, 37, 45}, Tiled(kTiles, 64, 32, 2), "wgmma 64x32x64, 2 stages"},
    {"BiasAndGelu",
     MatmulShape{1, 136, 40, 72, kF16, kF16, false, false, true},
     Tiled(kPingPong, 64, 32, 2),
     "wgmma 64x32x64, 2 stages, ping-pong, fused epilogue",
     {"ex2.approx", kTmaStore}},
    {"Convolution",
     Convolution(2, 72, kF16),
     Tiled(kTiles, 64, 32, 2),
     "wgmma 64x32x64, 2 stages, windows by TMA",
     {kIm2col}},
    {"ConvolutionInClusters",
     Convolution(2, 16, kF32),
     Tiled(kTiles, 64, 32, 2, /*cluster=*/2),
     "wgmma 64x32x32, 2 stages, clusters of 2, windows by TMA",
     {kIm2col, kMulticast}},
    // One tile of rows, so the cluster's second block has none.
    {"ConvolutionOfOneImageInClusters",
     ConvShape{.n = 1,
               .c = 80,
               .h = 7,
               .w = 16,
               .k = 24,
               .r = 3,
               .s = 1,
               .layout = ConvLayout::kNhwc,
               .dtype = kBF16,
               .out_dtype = kF32},
     Tiled(kTiles, 128, 32, 2, /*cluster=*/2),
     "wgmma 128x32x64, 2 stages, clusters of 2, windows by TMA",
     {kIm2col, kMulticast}},
    // Three tiles of rows for each group, of which the last runs on into the next group.
    {"ConvolutionOfGroupsInClusters",
     ConvShape{.n = 3,
               .c = 144,
               .h = 7,
               .w = 9,
               .k = 48,
               .r = 3,
               .s = 3,
               .pad_h = 1,
               .pad_w = 1,
               .groups = 2,
               .layout = ConvLayout::kNhwc},
     Tiled(kTiles, 64, 32, 2, /*cluster=*/2),
     "wgmma 64x32x64, 2 stages, clusters of 2, windows by TMA",
     {"5d.shared::cta.global.im2col", kMulticast}},
    // Each image is an item of the batch, so TMA reads and writes its pixels in place.
    {"PointwiseConvolutionWithChannelsFirst",
     ConvShape{.n = 3, .c = 72, .h = 17, .w = 8, .k = 40, .r = 1, .s = 1},
     Tiled(kTiles, 64, 64, 2),
     "wgmma 64x64x64, 2 stages",
     {"tensor.3d.shared", kTmaStore}},
    {"CausalAttention",
     AttentionShape{1, 2, 2, 200, 200, 72, 40, true, kBF16},
     {},
     "wgmma, 64 queries by 112 keys, 6 stages, causal"},
    {"AttentionInParts",
     kAttention.shape,
     {},
     "wgmma, 64 queries by 64 keys, 8 stages, keys in 9 parts"},
    {"AttentionOfTwoConsumers",
     AttentionShape{2, 2, 1, 136, 200, 16, 16, true},
     {.tile_m = 128, .tile_n = 80},
     "wgmma, 128 queries by 80 keys, 8 stages, causal"},
    {"AttentionOfThreeConsumers",
     AttentionShape{1, 3, 1, 200, 190, 16, 24},
     {.tile_m = 192, .tile_n = 64},
     "wgmma, 192 queries by 64 keys, 8 stages"},
    // More tiles than an H100 has multiprocessors, so they are dealt out by a table.
    {"AttentionOfManyHeads",
     AttentionShape{17, 4, 2, 72, 136, 16, 16, true},
     {},
     "wgmma, 64 queries by 80 keys, 8 stages, causal"},
};

class HopperStyleTest : public testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(Styles, HopperStyleTest, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST_P(HopperStyleTest, IsChosenAndRight) {
  const Trial trial(GetParam());
  EXPECT_THAT(trial.model().Stage("dispatches.txt"),
              testing::ContainsRegex(": " + GetParam().schedule + "(, fused epilogue)?\n"));
  const std::string ptx = trial.model().Stage("kernels.ptx");
  EXPECT_TRUE(absl::StrContains(ptx, "wgmma.mma_async"));
  for (const std::string& instruction : GetParam().instructions)
    EXPECT_TRUE(absl::StrContains(ptx, instruction)) << instruction;
  GM_ASSERT_OK(trial.Check(trial.ir()));
}

// wgmma alone would cut the low bits off, which makes every product too small.
TEST(HopperTest, TmaRoundsToTf32) {
  const CompiledModel model = CompileShape(MatmulShape{1, 2, 4, 4, kF32, kF32, false, true},
                                           "sm_90a", Tiled(kTiles, 64, 16, 2));
  const Array a = {1 + 0x3p-12, 0, 0, 0, 1 + 0x1p-12, 0, 0, 0};
  const Array c = model.Run({a, Array(16, 1)}).value()[0];
  EXPECT_EQ(c.front(), 1 + 0x1p-10);
  EXPECT_EQ(c.back(), 1);
}

constexpr char kHarmless[] = "nothing is wrong";

// Breaks a kernel in one place at a time.
class Mutants {
 public:
  explicit Mutants(const Case& c) : trial_(c), lines_(absl::StrSplit(trial_.ir(), '\n')) {}

  // What the emulator says with each call that has `text` removed, in the order of the kernel's
  // code. The producer's code comes before the consumers'.
  std::vector<std::string> WithoutEach(absl::string_view text) const {
    return EditEach(text, [](const std::string&) { return ""; });
  }

  // Likewise, with `text` replaced.
  std::vector<std::string> WithEach(absl::string_view text, absl::string_view replacement) const {
    return EditEach(text, [&](const std::string& line) {
      return absl::StrReplaceAll(line, {{text, replacement}});
    });
  }

 private:
  std::vector<std::string> EditEach(
      absl::string_view text, const std::function<std::string(const std::string&)>& edit) const {
    std::vector<std::string> errors;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (!absl::StrContains(lines_[i], text) || absl::StartsWith(lines_[i], "declare")) continue;
      std::vector<std::string> edited = lines_;
      edited[i] = edit(edited[i]);
      const absl::Status status = trial_.Check(absl::StrJoin(edited, "\n"));
      errors.emplace_back(status.ok() ? kHarmless : status.message());
    }
    return errors;
  }

  const Trial trial_;
  const std::vector<std::string> lines_;
};

// One error for each mutant, with these words in it.
template <typename... Words>
auto Say(Words... words) {
  return testing::ElementsAre(HasSubstr(words)...);
}

constexpr char kMbarrierWait[] = "mbarrier.try_wait";
constexpr char kWgmmaWait[] = "wgmma.wait_group";

constexpr char kReadEarly[] = "read while a TMA load is filling it";
constexpr char kOverwritten[] = "overwritten while a wgmma or a TMA store is reading it";
constexpr char kInFlight[] = "accumulators of a wgmma are read while it is in flight";
constexpr char kExtraArrival[] = "more arrivals than its phase expects";
constexpr char kUninitialised[] = "mbarrier is used before it is initialised";
constexpr char kDeadlock[] = "a deadlock";
constexpr char kWrong[] = "a wrong result";
constexpr char kUnfenced[] = "without a proxy fence";

TEST(HopperMutationTest, TheRing) {
  const Mutants mutants(kCooperative);
  // For a stage to be empty, and to be full.
  EXPECT_THAT(mutants.WithoutEach(kMbarrierWait), Say(kExtraArrival, kReadEarly));
  // Of the step before, and of a tile's last step.
  EXPECT_THAT(mutants.WithoutEach("mbarrier.arrive.shared"), Say(kDeadlock, kDeadlock));
  // A stage has 128 x 64 elements of A, and a whole span of 64 x 64 for B.
  Case whole_rows = kCooperative;
  whole_rows.shape = MatmulShape{1, 256, 88, 328};
  const Mutants whole(whole_rows);
  EXPECT_THAT(whole.WithEach(", i32 24576)", ", i32 16384)"), Say(kReadEarly));
  EXPECT_THAT(whole.WithEach(", i32 24576)", ", i32 24592)"), Say(kDeadlock));
}

// A stage of 64 rows of A and a span of B has 16,384 bytes. Of 8 rows, only those are loaded.
TEST(HopperMutationTest, TheBytesOfAShortTile) {
  const Mutants mutants(
      {"", MatmulShape{1, 8, 64, 328}, Tiled(kTiles, 64, 64, 3), "wgmma 64x64x64, 3 stages"});
  EXPECT_THAT(mutants.WithEach(", i32 9216)", ", i32 16384)"), Say(kDeadlock));
}

TEST(HopperMutationTest, TheStartOfABlock) {
  const Mutants mutants(kCooperative);
  EXPECT_THAT(mutants.WithoutEach("barrier.cta.sync"), Say(kUninitialised));
  EXPECT_THAT(mutants.WithoutEach("setmaxnreg.dec"), Say("waits for registers"));
}

TEST(HopperMutationTest, Wgmma) {
  const Mutants mutants(kCooperative);
  // For the step before, and for a tile's last step.
  EXPECT_THAT(mutants.WithoutEach(kWgmmaWait), Say(kOverwritten, kInFlight));
  EXPECT_THAT(mutants.WithEach("wait_group.sync.aligned(i64 1)", "wait_group.sync.aligned(i64 2)"),
              Say(kOverwritten));
  EXPECT_THAT(mutants.WithoutEach("wgmma.commit_group"), Say(kOverwritten));
  EXPECT_THAT(mutants.WithoutEach("wgmma.fence"), Say("without a wgmma.fence"));
}

// Each of a step's two descriptors for each of its four instructions.
TEST(HopperMutationTest, Descriptors) {
  const auto high_half = [](uint64_t swizzle, uint64_t stride) {
    return absl::StrCat(static_cast<int64_t>(swizzle << 62 | stride / 16 << 32));
  };
  EXPECT_THAT(Mutants(kPingPongs).WithEach(high_half(1, 1024), high_half(2, 1024)),
              testing::AllOf(testing::SizeIs(8), testing::Each(HasSubstr(kWrong))));
}

TEST(HopperMutationTest, Fp8sPartialSums) {
  EXPECT_THAT(Mutants(kFp8s).WithoutEach(kWgmmaWait), Say(kInFlight));
}

TEST(HopperMutationTest, TmaStores) {
  const Mutants mutants(kWideResult);
  // Before the first round, before the third, and before the block ends.
  EXPECT_THAT(mutants.WithoutEach("bulk.wait.group"),
              Say(kOverwritten, kOverwritten, "a block ends while a TMA copy"));
  // The first is for the mbarriers, for which the emulator demands none.
  EXPECT_THAT(mutants.WithoutEach("fence.proxy.async"),
              Say(kHarmless, kUnfenced, kUnfenced, kUnfenced));
  // After each of those waits, and before each round's stores. No lane writes after the last wait.
  EXPECT_THAT(mutants.WithoutEach("bar.warp.sync"),
              Say(kOverwritten, kOverwritten, kOverwritten, kOverwritten, kOverwritten, kHarmless));
}

TEST(HopperMutationTest, PingPongsTurns) {
  const Mutants mutants(kPingPongs);
  // For a stage to be empty, for the warpgroup's turn, and for a stage to be full.
  EXPECT_THAT(mutants.WithoutEach(kMbarrierWait), Say(kExtraArrival, kReadEarly, kReadEarly));
  EXPECT_THAT(mutants.WithoutEach("mbarrier.arrive.shared"), Say(kDeadlock, kDeadlock, kDeadlock));
}

TEST(HopperMutationTest, StreamKsFlags) {
  const Mutants mutants(kStreamed);
  EXPECT_THAT(mutants.WithoutEach("ld.acquire"), Say(kWrong));
  // The collector's code comes before the helper's.
  EXPECT_THAT(mutants.WithoutEach("st.release"), Say("a flag is left set", "waits for a flag"));
  // Before a flag is cleared, twice in the store, before a flag is set, and at the end. The store's
  // first is needed only by a block that stores two tiles.
  EXPECT_THAT(mutants.WithoutEach("bar.warp.sync"),
              Say(kDeadlock, kHarmless, kWrong, kWrong, kHarmless));
}

TEST(HopperMutationTest, Clusters) {
  const Mutants mutants(kClustered);
  EXPECT_THAT(mutants.WithoutEach("barrier.cluster"), Say(kUninitialised, "block that has ended"));
  EXPECT_THAT(mutants.WithoutEach("fence.mbarrier_init"), Say("without a fence"));
  EXPECT_THAT(mutants.WithoutEach("mapa"), Say(kDeadlock, kDeadlock));
}

TEST(HopperMutationTest, Attention) {
  const Mutants mutants(kAttention);
  EXPECT_THAT(mutants.WithoutEach(kWgmmaWait), Say(kInFlight, kInFlight, kInFlight, kInFlight));
  // The producer's waits for room for K0, Q, Kj, Vj-1 and the last V, then the consumers' for Q,
  // K0, Kj, Vj-1 and the last V.
  EXPECT_THAT(mutants.WithoutEach(kMbarrierWait),
              Say(kOverwritten, kReadEarly, kReadEarly, kExtraArrival, kExtraArrival, kReadEarly,
                  "before its last phase was waited for", kReadEarly, kReadEarly, kReadEarly));
}

}  // namespace
}  // namespace gridmark
