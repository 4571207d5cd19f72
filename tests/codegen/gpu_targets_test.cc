// Each generation of matrix instructions, and GPUs with none: the real code must have the
// instruction, and the emulated code must be right.
#include "absl/strings/str_replace.h"
#include "runners/elements.h"
#include "support/json.h"
#include "tests/codegen/emulator/lane_layouts.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using emulator::Cell;
using emulator::Operand;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::NanSensitiveDoubleEq;
using ::testing::Not;
using ::testing::Pointwise;
using enum ElementType;

std::string CodeOf(const CompiledModel& model) {
  return model.Stage("kernels.s") + model.Stage("kernels.ptx");
}

// The emulator says which element a lane has. AMD's documents say the reverse: where element `at`
// of line `line` lies, which is along k in an operand and down a column in the sums.
struct Place {
  int lane;
  int reg;
  int bit = 0;
};

void ExpectPlaces(Operand operand, int length, int width,
                  const std::function<Cell(Operand, int lane, int element)>& emulated,
                  const std::function<Place(int line, int at)>& published) {
  for (int line = 0; line < 16; ++line) {
    for (int at = 0; at < length; ++at) {
      const auto [lane, reg, bit] = published(line, at);
      const Cell expected = operand == Operand::kA ? Cell{line, at} : Cell{at, line};
      ASSERT_EQ(emulated(operand, lane, (32 * reg + bit) / (8 * width)), expected)
          << "line " << line << " at " << at << ", " << width << " bytes";
    }
  }
}

// The formulas that AMD's Matrix Instruction Calculator 1.3.2 prints with --detail-instruction.
TEST(LaneLayoutTest, WmmaIsAmds) {
  const auto rdna4 = [](int width) {
    return [=](Operand operand, int lane, int i) { return Rdna4Cell(operand, width, lane, i); };
  };
  for (const Operand operand : {Operand::kA, Operand::kB}) {
    for (const int half : {0, 16}) {
      ExpectPlaces(operand, 16, 2, emulator::Rdna3Cell,
                   [=](int i, int k) { return Place{i + half, k / 2, 16 * (k % 2)}; });
      ExpectPlaces(operand, 16, 1, emulator::Rdna3Cell,
                   [=](int i, int k) { return Place{i + half, k / 4, 8 * (k % 4)}; });
    }
    ExpectPlaces(operand, 16, 2, rdna4(2), [](int i, int k) {
      return Place{16 * (k / 4 % 2) + i, 2 * (k / 8) + k / 2 % 2, 16 * (k % 2)};
    });
    ExpectPlaces(operand, 16, 1, rdna4(1),
                 [](int i, int k) { return Place{16 * (k / 8) + i, k / 4 % 2, 8 * (k % 4)}; });
  }
  ExpectPlaces(Operand::kC, 16, 4, emulator::Rdna3Cell,
               [](int j, int i) { return Place{16 * i % 32 + j, i / 2}; });
  for (const int width : {1, 2}) {
    ExpectPlaces(Operand::kC, 16, 4, rdna4(width),
                 [](int j, int i) { return Place{16 * (i / 8) + j, i % 8}; });
  }
}

// CDNA 3's are the calculator's, and CDNA 4's are from 7.1.4.1 and 7.1.5.1 of its ISA guide.
TEST(LaneLayoutTest, DeeperMfmaIsAmds) {
  const auto mfma = [](int depth) {
    return [=](Operand operand, int lane, int i) { return MfmaCell(operand, depth, lane, i); };
  };
  for (const Operand operand : {Operand::kA, Operand::kB}) {
    ExpectPlaces(operand, 8, 4, mfma(8),
                 [](int i, int k) { return Place{16 * (k / 2) + i, k % 2}; });
    ExpectPlaces(operand, 32, 1, mfma(32),
                 [](int i, int k) { return Place{16 * (k / 8) + i, k / 4 % 2, 8 * (k % 4)}; });
    ExpectPlaces(operand, 32, 2, mfma(32),
                 [](int i, int k) { return Place{i + 16 * (k / 8), k % 8 / 2, 16 * (k % 2)}; });
    ExpectPlaces(operand, 64, 1, mfma(64),
                 [](int i, int k) { return Place{i + 16 * (k / 16), k % 16 / 4, 8 * (k % 4)}; });
    ExpectPlaces(operand, 128, 1, mfma(128), [](int i, int k) {
      return Place{i + 16 * (k % 64 / 16), 4 * (k / 64) + k % 16 / 4, 8 * (k % 4)};
    });
  }
}

struct Instruction {
  const char* target;
  ElementType type;
  const char* name;
};

class InstructionTest : public testing::TestWithParam<Instruction> {};

INSTANTIATE_TEST_SUITE_P(Targets, InstructionTest,
                         testing::ValuesIn(std::vector<Instruction>{
                             {"gfx90a", kI8, "v_mfma_i32_16x16x16i8"},
                             {"gfx942", kF32, "v_mfma_f32_16x16x8_xf32"},
                             {"gfx942", kFp8, "v_mfma_f32_16x16x32_fp8_fp8"},
                             {"gfx950", kF16, "v_mfma_f32_16x16x32_f16"},
                             {"gfx950", kBF16, "v_mfma_f32_16x16x32_bf16"},
                             {"gfx950", kF32, "v_mfma_f32_16x16x4_f32"},
                             {"gfx950", kI8, "v_mfma_i32_16x16x64_i8"},
                             // Not v_mfma_scale_*, which would take the scales of 0 for 2^-127.
                             {"gfx950", kFp8, "v_mfma_f32_16x16x128_f8f6f4"},
                             {"gfx1100", kF16, "v_wmma_f32_16x16x16_f16"},
                             {"gfx1100", kI8, "v_wmma_i32_16x16x16_iu8"},
                             {"gfx1100", kFp8, "v_wmma_f32_16x16x16_f16"},
                             {"gfx1151", kBF16, "v_wmma_f32_16x16x16_bf16"},
                             {"gfx1200", kBF16, "v_wmma_f32_16x16x16_bf16"},
                             {"gfx1201", kF16, "v_wmma_f32_16x16x16_f16"},
                             {"gfx1201", kI8, "v_wmma_i32_16x16x16_iu8"},
                             {"gfx1201", kFp8, "v_wmma_f32_16x16x16_fp8_fp8"},
                             {"sm_86", kF16, "mma.sync.aligned.m16n8k16.row.col.f32.f16"},
                             {"sm_87", kI8, "mma.sync.aligned.m16n8k32.row.col.s32.s8"},
                             {"sm_103", kF32, "mma.sync.aligned.m16n8k8.row.col.f32.tf32"},
                             {"sm_120", kBF16, "mma.sync.aligned.m16n8k16.row.col.f32.bf16"}}),
                         [](const auto& info) {
                           return absl::StrCat(info.param.target, "_",
                                               ElementTypeName(info.param.type));
                         });

// No size is a whole number of tiles. One operand is contiguous along k, and the other is not.
TEST_P(InstructionTest, MatmulIsExact) {
  const auto [target, type, name] = GetParam();
  const ElementType sum_type = type == kI8 ? kI32 : kF32;
  for (const bool transposed : {false, true}) {
    const MatmulShape shape{1, 80, 48, 176, type, sum_type, transposed, transposed};
    const CompiledModel model = CompileShape(
        shape, target,
        {.split_k = 1, .math = Math::kTf32, .tile_m = transposed ? 32 : 64, .tile_n = 32});
    EXPECT_THAT(CodeOf(model), HasSubstr(name));
    std::mt19937 random(1);
    const int limit = type == kI8 ? 127 : 3;
    const Array a = SmallIntegers(shape.m * shape.k, random, limit);
    const Array b = SmallIntegers(shape.n * shape.k, random, limit);
    GM_ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, model.Run({a, b}));
    EXPECT_TRUE(outputs.at(0) == ExactMatmul(shape, a, b)) << transposed;
  }
}

// Row i of A has byte i once, and column j of B is all byte j. So -0, the subnormal numbers, 448
// and NaN meet each other, in each position of a word.
TEST(Fp8Test, EveryProductOfTwoBytesIsExact) {
  constexpr int kBytes = 256;
  const MatmulShape shape{1, kBytes, kBytes, 16, kFp8, kF32, false, true};
  Array a(kBytes * shape.k);
  Array b;
  for (int i = 0; i < kBytes; ++i) {
    const double value = LoadElement(kFp8, &i);
    a[i * shape.k + (i + i / 128) % shape.k] = value;
    b.insert(b.end(), shape.k, value);
  }
  const Array expected = ExactMatmul(shape, a, b);
  ASSERT_EQ(expected[0x7E * kBytes + 0xFE], -448 * 448);
  ASSERT_EQ(expected[0x01 * kBytes + 0x01], 0x1p-18);
  for (const char* target : {"gfx942", "gfx950", "gfx1201"}) {
    const Array products =
        CompileShape(shape, target, {.tile_m = 64, .tile_n = 64}).Run({a, b})->at(0);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_THAT(products[i], NanSensitiveDoubleEq(expected[i]))
          << target << ": bytes " << i / kBytes << " and " << i % kBytes;
    }
  }
}

TEST(Xf32Test, OnlyCdna3RoundsAndOnlyIfItMay) {
  const auto product = [](const char* target, Math math) {
    const MatmulShape shape{1, 2, 2, 1, kF32, kF32};
    return CompileShape(shape, target, {.math = math, .tile_m = 16})
        .Run({{1 + 0x1p-20, 0}, {1, 0}})
        .value()[0][0];
  };
  EXPECT_EQ(product("gfx942", Math::kTf32), 1);
  EXPECT_EQ(product("gfx942", Math::kExact), 1 + 0x1p-20);
  EXPECT_EQ(product("gfx950", Math::kTf32), 1 + 0x1p-20);
}

class GenerationTest : public testing::TestWithParam<Instruction> {
 protected:
  Array Random(int64_t count, int limit = 3) { return SmallIntegers(count, random_, limit); }

  // A GPU with no matrix instructions must say so, and one with them must use them.
  void ExpectInstruction(const CompiledModel& model) {
    if (GetParam().name != nullptr) {
      EXPECT_THAT(CodeOf(model), HasSubstr(GetParam().name));
      EXPECT_THAT(model.program().warnings, IsEmpty());
      return;
    }
    EXPECT_THAT(CodeOf(model), AllOf(Not(HasSubstr("v_mfma")), Not(HasSubstr("v_wmma"))));
    EXPECT_THAT(model.program().warnings,
                ElementsAre(HasSubstr(absl::StrCat("no matrix instructions for ", target_))));
  }

  const char* const target_ = GetParam().target;
  const ElementType type_ = GetParam().type;
  std::mt19937 random_{7};
};

INSTANTIATE_TEST_SUITE_P(Targets, GenerationTest,
                         testing::ValuesIn(std::vector<Instruction>{
                             {"gfx950", kF16, "v_mfma_f32_16x16x32_f16"},
                             {"gfx1100", kF16, "v_wmma_f32_16x16x16_f16"},
                             {"gfx1201", kBF16, "v_wmma_f32_16x16x16_bf16"},
                             {"gfx803", kF16, nullptr},
                             {"gfx906", kF16, nullptr},
                             {"gfx1030", kBF16, nullptr}}),
                         [](const auto& info) { return info.param.target; });

// The first has steps of 48 keys, which is an odd number of blocks.
TEST_P(GenerationTest, Attention) {
  for (AttentionShape s :
       {AttentionShape{1, 1, 1, 24, 90, 32, 32}, AttentionShape{1, 2, 1, 72, 72, 64, 48, true}}) {
    s.dtype = type_;
    SCOPED_TRACE(DumpJson(ShapeJson(s)));
    const Array q = Random(s.heads_q * s.seq_q * s.head_dim_qk, 2);
    const Array k = Random(s.seq_kv * s.head_dim_qk, 2);
    const Array v = Random(s.seq_kv * s.head_dim_v);
    const CompiledModel model = CompileShape(s, target_);
    ExpectInstruction(model);
    EXPECT_EQ(model.kernels().size() == 1, GetParam().name != nullptr);
    EXPECT_THAT(model.Run({q, k, v}).value()[0],
                Pointwise(DoubleNear(type_ == kF16 ? 5e-3 : 3e-2), ExactAttention(s, q, k, v)));
  }
}

TEST_P(GenerationTest, Convolution) {
  ConvShape s;
  s.c = 16;
  s.k = 24;
  s.n = s.pad_h = s.pad_w = 1;
  s.h = s.w = 7;
  s.r = s.s = 3;
  s.layout = ConvLayout::kNhwc;
  s.dtype = type_;
  s.out_dtype = kF32;
  const Array image = Random(s.c * s.h * s.w);
  const Array filter = Random(s.k * s.c * s.r * s.s);
  const CompiledModel model = CompileShape(s, target_);
  ExpectInstruction(model);
  EXPECT_EQ(model.Run({image, filter}).value()[0], ExactConvolution(s, image, filter));
  EXPECT_EQ(model.RunReference({image, filter}).value()[0], ExactConvolution(s, image, filter));
}

// A row takes a part of a wavefront, and then several.
TEST_P(GenerationTest, Softmax) {
  for (const int64_t cols : {24, 4099}) {
    const CompiledModel model = CompileShape(SoftmaxShape{2, cols, type_}, target_);
    const Array x = Random(2 * cols);
    const Array expected = ExactSoftmax(x, cols);
    EXPECT_THAT(model.Run({x}).value()[0], Pointwise(DoubleNear(0.03 / cols), expected)) << cols;
    EXPECT_THAT(model.program().warnings, IsEmpty());
  }
}

TEST(Rdna3Test, TheEmulatorNoticesHalvesThatDiffer) {
  const CompiledModel model = CompileShape(AttentionShape{1, 1, 1, 16, 16, 16, 16}, "gfx1100");
  std::mt19937 random(1);
  const Array x = SmallIntegers(256, random);
  // Each lane then gets its own word in place of that of the lane 16 away.
  const std::string ir = absl::StrReplaceAll(model.Stage("-kernels.ll"), {{"i32 16415", "i32 31"}});
  EXPECT_THAT(ErrorOf(model.RunEdited(ir, {x, x, x})), HasSubstr("different operands"));
}

}  // namespace
}  // namespace gridmark
