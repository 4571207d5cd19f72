// Linalg programs against values computed here, for both the program and its reference.
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;
using enum ElementType;

Array Tabulate(int rows, int cols, const std::function<double(int, int)>& element) {
  Array values;
  for (int i = 0; i < rows * cols; ++i) values.push_back(element(i / cols, i % cols));
  return values;
}

class LinalgTest : public testing::TestWithParam<const char*> {
 protected:
  Array Random(int count) { return SmallIntegers(count, random_); }

  // Returns the names of the program's kernels, less those that only pack an operand.
  std::vector<std::string> Expect(const std::string& mlir, const std::vector<Array>& inputs,
                                  const std::vector<Array>& expected, double tolerance = 0) {
    const std::string maps = R"(
      #id = affine_map<(i, j) -> (i, j)>
      #swap = affine_map<(i, j) -> (j, i)>
      #row = affine_map<(i, j) -> (i)>
      #col = affine_map<(i, j) -> (j)>
      #vec = affine_map<(i) -> (i)>)";
    const absl::StatusOr<CompiledModel> model = CompiledModel::Compile(
        maps + mlir, {.target = GetParam(), .options = {.split_k = split_k_, .tile_k = tile_k_}});
    EXPECT_EQ(model.status(), absl::OkStatus());
    if (!model.ok()) return {};
    for (const auto& outputs : {model->Run(inputs), model->RunReference(inputs)}) {
      EXPECT_EQ(outputs.status(), absl::OkStatus());
      EXPECT_EQ(outputs.value().size(), expected.size());
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_THAT(outputs->at(i), Pointwise(DoubleNear(tolerance), expected[i]));
      }
    }
    std::vector<std::string> kinds;
    for (const KernelStatistics& kernel : model->kernels()) {
      if (!kernel.name.starts_with("pack"))
        kinds.push_back(kernel.name.substr(0, kernel.name.rfind('_')));
    }
    return kinds;
  }

  std::mt19937 random_{1};
  int split_k_ = 1;
  int tile_k_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Targets, LinalgTest, testing::Values("cpu", "sm_80", "gfx942"),
                         [](const auto& info) { return info.param; });

using Kinds = std::vector<std::string>;

TEST_P(LinalgTest, FillBiasAndReluFuseIntoTheMatmul) {
  const Array a = Random(19 * 72), b = Random(72 * 22), bias = Random(22);
  const Array product = ExactMatmul({1, 19, 22, 72, kF16, kF32}, a, b);
  const std::string mlir = R"(
    func.func @f(%a: tensor<19x72xf16>, %b: tensor<72x22xf16>, %bias: tensor<22xf32>) -> tensor<19x22xf32> {
      %two = arith.constant 2.0 : f32
      %zeros = arith.constant dense<0.0> : tensor<19x22xf32>
      %e = tensor.empty() : tensor<19x22xf32>
      %f = linalg.fill ins(%two : f32) outs(%e : tensor<19x22xf32>) -> tensor<19x22xf32>
      %p = linalg.matmul ins(%a, %b : tensor<19x72xf16>, tensor<72x22xf16>) outs(%f : tensor<19x22xf32>) -> tensor<19x22xf32>
      %w = linalg.broadcast ins(%bias : tensor<22xf32>) outs(%e : tensor<19x22xf32>) dimensions = [0]
      %s = linalg.add ins(%p, %w : tensor<19x22xf32>, tensor<19x22xf32>) outs(%e : tensor<19x22xf32>) -> tensor<19x22xf32>
      %r = arith.maximumf %s, %zeros : tensor<19x22xf32>
      return %r : tensor<19x22xf32>
    })";
  const Array expected = Tabulate(
      19, 22, [&](int i, int j) { return std::max(product[i * 22 + j] + 2 + bias[j], 0.0); });
  EXPECT_EQ(Expect(mlir, {a, b, bias}, {expected}), Kinds{"matmul"});
  split_k_ = 2;
  tile_k_ = 32;
  EXPECT_EQ(Expect(mlir, {a, b, bias}, {expected}), (Kinds{"matmul", "split_sum"}));
}

TEST_P(LinalgTest, AnEpilogueMayReshapeTransposeAndUseIndices) {
  const Array a = Random(12 * 8), b = Random(8 * 5), row_bias = Random(12);
  const Array product = ExactMatmul({1, 12, 5, 8, kI8, kI32}, a, b);
  const Array expected =
      Tabulate(5, 12, [&](int j, int i) { return product[i * 5 + j] + row_bias[i] + i % 4; });
  EXPECT_EQ(Expect(R"(
    func.func @f(%a: tensor<12x8xi8>, %b: tensor<8x5xi8>, %bias: tensor<12xi32>) -> tensor<5x3x4xi32> {
      %e = tensor.empty() : tensor<12x5xi32>
      %w = linalg.broadcast ins(%bias : tensor<12xi32>) outs(%e : tensor<12x5xi32>) dimensions = [1]
      %p = linalg.matmul ins(%a, %b : tensor<12x8xi8>, tensor<8x5xi8>) outs(%w : tensor<12x5xi32>) -> tensor<12x5xi32>
      %x = tensor.expand_shape %p [[0, 1], [2]] output_shape [3, 4, 5] : tensor<12x5xi32> into tensor<3x4x5xi32>
      %o = tensor.empty() : tensor<5x3x4xi32>
      %r = linalg.generic {indexing_maps = [affine_map<(h, i, j) -> (h, i, j)>, affine_map<(h, i, j) -> (j, h, i)>],
                           iterator_types = ["parallel", "parallel", "parallel"]}
          ins(%x : tensor<3x4x5xi32>) outs(%o : tensor<5x3x4xi32>) {
        ^bb0(%v: i32, %old: i32):
          %i = linalg.index 1 : index
          %n = arith.index_cast %i : index to i32
          %s = arith.addi %v, %n : i32
          linalg.yield %s : i32
      } -> tensor<5x3x4xi32>
      return %r : tensor<5x3x4xi32>
    })",
                   {a, b, row_bias}, {expected}),
            Kinds{"matmul"});
}

TEST_P(LinalgTest, AProductThatIsReturnedTooIsKept) {
  const Array a = Random(64);
  const Array product = ExactMatmul({1, 8, 8, 8, kF32, kF32}, a, a);
  const Array negated = Tabulate(8, 8, [&](int i, int j) { return -product[i * 8 + j]; });
  EXPECT_EQ(Expect(R"(
    func.func @f(%a: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>, tensor<8x8xf32>) {
      %e = tensor.empty() : tensor<8x8xf32>
      %p = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
      %n = arith.negf %p : tensor<8x8xf32>
      return %p, %n, %a : tensor<8x8xf32>, tensor<8x8xf32>, tensor<8x8xf32>
    })",
                   {a}, {product, negated, a}),
            // On a GPU, the two maps share a launch.
            GetParam() == std::string("cpu") ? Kinds({"matmul", "map", "map"})
                                             : Kinds({"matmul", "map"}));
}

TEST_P(LinalgTest, AnEpilogueThatOverwritesAnOperandIsNotFused) {
  const Array a = Random(80 * 80), b = Random(80 * 80);
  EXPECT_EQ(Expect(R"(
    func.func @f(%a: memref<80x80xf32>, %b: memref<80x80xf32>) {
      %t = memref.alloc() : memref<80x80xf32>
      linalg.matmul ins(%a, %b : memref<80x80xf32>, memref<80x80xf32>) outs(%t : memref<80x80xf32>)
      memref.copy %t, %a : memref<80x80xf32> to memref<80x80xf32>
      memref.dealloc %t : memref<80x80xf32>
      return
    })",
                   {a, b}, {ExactMatmul({1, 80, 80, 80, kF32, kF32}, a, b)}),
            (Kinds{"matmul", "map"}));
}

TEST_P(LinalgTest, AMatmulOnStridedViewsAccumulatesInPlace) {
  const Array a = Random(6 * 20), b = Random(8 * 7), c = Random(6 * 9);
  const Array expected = Tabulate(6, 9, [&](int i, int j) {
    double sum = c[i * 9 + j];
    for (int k = 0; k < 8 && j >= 2; ++k) sum += a[i * 20 + 1 + 2 * k] * b[k * 7 + j - 2];
    return sum;
  });
  EXPECT_EQ(Expect(R"(
    !a = memref<6x8xbf16, strided<[20, 2], offset: 1>>
    !c = memref<6x7xf32, strided<[9, 1], offset: 2>>
    func.func @f(%a: memref<6x20xbf16>, %b: memref<8x7xbf16>, %c: memref<6x9xf32>) {
      %x = memref.subview %a[0, 1] [6, 8] [1, 2] : memref<6x20xbf16> to !a
      %y = memref.subview %c[0, 2] [6, 7] [1, 1] : memref<6x9xf32> to !c
      linalg.matmul ins(%x, %b : !a, memref<8x7xbf16>) outs(%y : !c)
      return
    })",
                   {a, b, c}, {expected}),
            Kinds{"matmul"});
}

TEST_P(LinalgTest, AContractionWithPermutedLoopsIsAMatmul) {
  const Array q = Random(5 * 2 * 8), k = Random(6 * 2 * 8), c = Random(2 * 6 * 5);
  const Array expected = Tabulate(2 * 6, 5, [&](int row, int i) {
    double sum = c[row * 5 + i];
    for (int d = 0; d < 8; ++d)
      sum += q[(i * 2 + row / 6) * 8 + d] * k[(row % 6 * 2 + row / 6) * 8 + d];
    return sum;
  });
  EXPECT_EQ(Expect(R"(
    func.func @f(%q: tensor<5x2x8xf16>, %k: tensor<6x2x8xf16>, %c: tensor<2x6x5xf16>) -> tensor<2x6x5xf16> {
      %r = linalg.generic {indexing_maps = [affine_map<(i, h, d, j) -> (i, h, d)>, affine_map<(i, h, d, j) -> (j, h, d)>,
                                            affine_map<(i, h, d, j) -> (h, j, i)>],
                           iterator_types = ["parallel", "parallel", "reduction", "parallel"]}
          ins(%q, %k : tensor<5x2x8xf16>, tensor<6x2x8xf16>) outs(%c : tensor<2x6x5xf16>) {
        ^bb0(%x: f16, %y: f16, %old: f16):
          %p = arith.mulf %y, %x : f16
          %s = arith.addf %p, %old : f16
          linalg.yield %s : f16
      } -> tensor<2x6x5xf16>
      return %r : tensor<2x6x5xf16>
    })",
                   {q, k, c}, {expected}),
            Kinds{"matmul"});
}

TEST_P(LinalgTest, AnUnsignedProductIsNotTakenForASignedOne) {
  EXPECT_EQ(Expect(R"(
    func.func @f(%a: tensor<1x2xi8>, %b: tensor<2x1xi8>) -> tensor<1x1xi32> {
      %e = tensor.empty() : tensor<1x1xi32>
      %p = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<1x2xi8>, tensor<2x1xi8>)
          outs(%e : tensor<1x1xi32>) -> tensor<1x1xi32>
      return %p : tensor<1x1xi32>
    })",
                   {{-1, 2}, {3, -2}}, {{255 * 3 + 2 * 254}}),
            Kinds{"reduce"});
}

TEST_P(LinalgTest, PaddedStridedConvolution) {
  const Array image = Random(2 * 9), filter = Random(3 * 2 * 3);
  const Array expected = Tabulate(3, 5, [&](int f, int x) {
    double sum = 0;
    for (int i = 0; i < 6; ++i) {
      const int at = 2 * x + i % 3 - 1;
      sum += (at < 0 || at > 8 ? 1 : image[i / 3 * 9 + at]) * filter[f * 6 + i];
    }
    return sum;
  });
  Expect(R"(
    func.func @f(%image: tensor<1x2x9xf32>, %filter: tensor<3x2x3xf32>) -> tensor<1x3x5xf32> {
      %one = arith.constant 1.0 : f32
      %zeros = arith.constant dense<0.0> : tensor<1x3x5xf32>
      %padded = tensor.pad %image low[0, 0, 1] high[0, 0, 1] {
        ^bb0(%i: index, %j: index, %k: index):
          tensor.yield %one : f32
      } : tensor<1x2x9xf32> to tensor<1x2x11xf32>
      %r = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>}
          ins(%padded, %filter : tensor<1x2x11xf32>, tensor<3x2x3xf32>) outs(%zeros : tensor<1x3x5xf32>) -> tensor<1x3x5xf32>
      return %r : tensor<1x3x5xf32>
    })",
         {image, filter}, {expected});
}

TEST_P(LinalgTest, SoftmaxOnTensorsAndOnMemrefs) {
  const Array x = Random(3 * 7);
  const Array expected = ExactSoftmax(x, 7);
  Expect(R"(
    func.func @f(%x: tensor<3x7xf32>) -> tensor<3x7xf32> {
      %e = tensor.empty() : tensor<3x7xf32>
      %r = linalg.softmax dimension(1) ins(%x : tensor<3x7xf32>) outs(%e : tensor<3x7xf32>) -> tensor<3x7xf32>
      return %r : tensor<3x7xf32>
    })",
         {x}, {expected}, 1e-6);
  Expect(R"(
    func.func @f(%x: memref<3x7xf32>, %y: memref<3x7xf32>) {
      linalg.softmax dimension(1) ins(%x : memref<3x7xf32>) outs(%y : memref<3x7xf32>)
      return
    })",
         {x}, {expected}, 1e-6);
}

TEST_P(LinalgTest, ArgmaxHasTwoResults) {
  Expect(R"(
    func.func @f(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xindex>) {
      %low = arith.constant dense<-9.0> : tensor<2xf32>
      %none = arith.constant dense<0> : tensor<2xindex>
      %r:2 = linalg.generic {indexing_maps = [#id, #row, #row], iterator_types = ["parallel", "reduction"]}
          ins(%x : tensor<2x3xf32>) outs(%low, %none : tensor<2xf32>, tensor<2xindex>) {
        ^bb0(%v: f32, %best: f32, %at: index):
          %j = linalg.index 1 : index
          %more = arith.cmpf ogt, %v, %best : f32
          %b = arith.select %more, %v, %best : f32
          %a = arith.select %more, %j, %at : index
          linalg.yield %b, %a : f32, index
      } -> (tensor<2xf32>, tensor<2xindex>)
      return %r#0, %r#1 : tensor<2xf32>, tensor<2xindex>
    })",
         {{1, 5, 2, -3, -4, -1}}, {{5, -1}, {1, 2}});
}

TEST_P(LinalgTest, GatherWithAScalarArgumentAConstantAndAMask) {
  Expect(R"(
    func.func @f(%ids: tensor<3xi64>, %scale: f32) -> (tensor<3xf32>, tensor<3xi1>) {
      %table = arith.constant dense<[10.0, 20.0, 30.0, 40.0]> : tensor<4xf32>
      %e = tensor.empty() : tensor<3xf32>
      %r = linalg.map ins(%ids : tensor<3xi64>) outs(%e : tensor<3xf32>) (%id: i64, %old: f32) {
        %i = arith.index_cast %id : i64 to index
        %v = tensor.extract %table[%i] : tensor<4xf32>
        %s = arith.mulf %v, %scale : f32
        linalg.yield %s : f32
      }
      %limit = arith.constant dense<50.0> : tensor<3xf32>
      %mask = arith.cmpf ogt, %r, %limit : tensor<3xf32>
      return %r, %mask : tensor<3xf32>, tensor<3xi1>
    })",
         {{3, 0, 2}, {2}}, {{80, 20, 60}, {1, 0, 1}});
}

TEST_P(LinalgTest, OverlappingWritesAreNotRunInParallel) {
  Expect(R"(
    func.func @f(%x: memref<3x2xi32>, %y: memref<4xi32>) {
      linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i + j)>], iterator_types = ["parallel", "reduction"]}
          ins(%x : memref<3x2xi32>) outs(%y : memref<4xi32>) {
        ^bb0(%v: i32, %old: i32):
          %s = arith.addi %v, %old : i32
          linalg.yield %s : i32
      }
      return
    })",
         {{1, 2, 3, 4, 5, 6}, {10, 10, 10, 10}}, {{11, 15, 19, 16}});
}

TEST_P(LinalgTest, PackConcatAndMapsThatDivide) {
  Expect(R"(
    func.func @f(%x: tensor<3xf64>) -> (tensor<2x2xf64>, tensor<9xf64>) {
      %pad = arith.constant 9.0 : f64
      %e = tensor.empty() : tensor<2x2xf64>
      %p = linalg.pack %x padding_value(%pad : f64) inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<3xf64> -> tensor<2x2xf64>
      %o = tensor.empty() : tensor<6xf64>
      %twice = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, #vec], iterator_types = ["parallel"]}
          ins(%x : tensor<3xf64>) outs(%o : tensor<6xf64>) {
        ^bb0(%v: f64, %old: f64):
          linalg.yield %v : f64
      } -> tensor<6xf64>
      %c = tensor.concat dim(0) %twice, %x : (tensor<6xf64>, tensor<3xf64>) -> tensor<9xf64>
      return %p, %c : tensor<2x2xf64>, tensor<9xf64>
    })",
         {{1, 2, 3}}, {{1, 2, 3, 9}, {1, 1, 2, 2, 3, 3, 1, 2, 3}});
}

TEST_P(LinalgTest, NarrowSumsAreKeptInF32) {
  Expect(R"(
    func.func @f(%x: tensor<1024xbf16>) -> bf16 {
      %e = tensor.empty() : tensor<bf16>
      %r = linalg.reduce { arith.addf } ins(%x : tensor<1024xbf16>) outs(%e : tensor<bf16>) dimensions = [0]
      %s = tensor.extract %r[] : tensor<bf16>
      return %s : bf16
    })",
         {Array(1024, 1)}, {{1024}});
}

TEST_P(LinalgTest, PaddingIsWidenedWithTheElements) {
  Expect(R"(
    func.func @f(%x: tensor<2xf16>) -> tensor<4xf32> {
      %one = arith.constant 1.0 : f16
      %padded = tensor.pad %x low[1] high[1] {
      ^bb0(%i: index):
        tensor.yield %one : f16
      } : tensor<2xf16> to tensor<4xf16>
      %wide = arith.extf %padded : tensor<4xf16> to tensor<4xf32>
      %r = arith.negf %wide : tensor<4xf32>
      return %r : tensor<4xf32>
    })",
         {{2, 3}}, {{-1, -2, -3, -1}});
}

TEST_P(LinalgTest, AnOpWithoutResultsMayStoreFromItsBody) {
  Expect(R"(
    func.func @f(%x: memref<3xf32>, %y: memref<3xf32>) {
      linalg.generic {indexing_maps = [#vec], iterator_types = ["parallel"]}
          ins(%x : memref<3xf32>) {
      ^bb0(%v: f32):
        %i = linalg.index 0 : index
        memref.store %v, %y[%i] : memref<3xf32>
        linalg.yield
      }
      return
    })",
         {{2, 5, 9}, {0, 0, 0}}, {{2, 5, 9}});
}

TEST_P(LinalgTest, ALoadedScalarSurvivesAnUpdateInPlace) {
  Expect(R"(
    func.func @f(%x: memref<3xf32>) {
      %c0 = arith.constant 0 : index
      %first = memref.load %x[%c0] : memref<3xf32>
      linalg.generic {indexing_maps = [#vec], iterator_types = ["parallel"]}
          outs(%x : memref<3xf32>) {
      ^bb0(%v: f32):
        %gap = arith.subf %v, %first : f32
        linalg.yield %gap : f32
      }
      return
    })",
         {{2, 5, 9}}, {{0, 3, 7}});
}

}  // namespace
}  // namespace gridmark
