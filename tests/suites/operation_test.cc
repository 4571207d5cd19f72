#include "definitions/definition_hash.h"
#include "suites/estimate.h"
#include "support/json.h"
#include "tests/suites/suite_testing.h"

namespace gridmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<Matrix> WithModel(const std::string& keys, const std::string& options = "") {
  return ExpandText(
      Edited({{"[models.gemm]\nop = \"matmul\"\nm = 64\nn = 32\nk = 16\ndtype = \"f16\"",
               "models.gemm = { " + keys + " }"},
              {"split_k = 4", options}}));
}

std::vector<std::string> ModelNames(const std::string& keys) {
  const Matrix matrix = WithModel(keys).value();
  std::vector<std::string> names;
  names.reserve(matrix.generations.size());
  for (const auto& generation : matrix.generations) names.push_back(generation->model->name);
  return names;
}

Work WorkOf(const std::string& keys, const std::string& options = "") {
  return EstimateMatrix(WithModel(keys, options).value(), {}, nullptr).at(0).work;
}

const std::string kConv = "op = 'conv', n = 2, c = 8, h = 10, w = 12, k = 4, r = 3, s = 3";
const std::string kAttention = "op = 'attention', heads_q = 4, seq_q = 8, head_dim_qk = 16";

TEST(OperationTest, ANameHasEveryValueThatIsNotTheUsualOne) {
  EXPECT_THAT(ModelNames(kConv + ", stride = [1, 2], pad_w = 1, groups = 2, dtype = 'i8'"),
              ElementsAre("gemm_2x8x10x12_4x3x3_p0x1_g2_nchw_i8",
                          "gemm_2x8x10x12_4x3x3_s2_p0x1_g2_nchw_i8"));
  EXPECT_THAT(
      ModelNames(kAttention + ", heads_kv = [4, 1], head_dim_v = 8, exclude = {heads_kv = 4}"),
      ElementsAre("gemm_b1_h4x1_s8_d16x8_f16"));
  EXPECT_THAT(ModelNames("op = 'layer_norm', shapes = [{ rows = 3, cols = 5 }], dtype = 'f32'"),
              ElementsAre("gemm_3x5_f32"));
}

TEST(OperationTest, AListThatIsOverriddenGivesEachModelOnce) {
  EXPECT_THAT(ModelNames(kConv + ", stride = [1, 2], stride_h = 1, stride_w = 2"),
              ElementsAre("gemm_2x8x10x12_4x3x3_s1x2_nchw_f16"));
  EXPECT_THAT(ModelNames(kConv + ", pad = [0, 1], shapes = [{ pad_h = 2, pad_w = 2 }]"),
              ElementsAre("gemm_2x8x10x12_4x3x3_p2_nchw_f16"));
}

TEST(OperationTest, RefusesValuesThatDoNotGoTogether) {
  const std::map<std::string, std::string> faults = {
      {kConv + ", groups = 8", "groups (8) must divide c and k"},
      {kConv + ", dilation = 5", "the filter is larger than the padded input"},
      {kConv + ", pad = -1", "'pad' must be an integer from 0"},
      {kConv + ", pad = 2147483647", "more than 2^58 input elements"},
      {kConv + ", m = 1", "unknown key 'm'"},
      {kAttention + ", heads_kv = 3", "heads_kv (3) must divide heads_q"},
      {kAttention + ", dtype = 'i8'", "unknown value of dtype 'i8'"},
      {"op = 'layernorm'", "did you mean 'layer_norm'"},
      {"op = 'softmax', rows = 4", "'cols' is missing"}};
  for (const auto& [keys, error] : faults) EXPECT_THAT(ErrorOf(WithModel(keys)), HasSubstr(error));
}

TEST(OperationTest, CountsTheWork) {
  const Work conv = WorkOf(kConv + ", stride = 2, pad = 1, groups = 2");  // The result is 5 x 6.
  EXPECT_EQ(conv.flops, 2 * (2 * 4 * 5 * 6) * (4 * 3 * 3));
  EXPECT_EQ(conv.bytes, 2 * (2 * 8 * 10 * 12 + 4 * 4 * 3 * 3 + 2 * 4 * 5 * 6));
  EXPECT_EQ(WorkOf(kAttention).flops, 4 * 64 * 4 * 16);
  EXPECT_EQ(WorkOf(kAttention + ", causal = true").flops, 4 * 36 * 4 * 16);
  const std::string softmax = "op = 'softmax', rows = 3, cols = 5, dtype = 'f32'";
  EXPECT_EQ(WorkOf(softmax).bytes, 2 * 15 * 4);
  EXPECT_EQ(WorkOf(softmax, "precision = 'bf16'").bytes, 2 * 15 * 2);
}

TEST(OperationTest, PrecisionIsStoredOnlyWhenSet) {
  const auto options = [](const std::string& text) {
    return DumpJson(WithModel(kConv, text).value().generations[0]->compile->options);
  };
  EXPECT_EQ(options(""), "{}");
  EXPECT_EQ(options("precision = 'bf16'"), R"({"precision":"bf16"})");
}

TEST(OperationTest, TheDefinitionHashTellsOperationsOfOneShapeApart) {
  const auto hash = [](const std::string& op) {
    return DefinitionHash(*WithModel(op + ", rows = 3, cols = 5").value().generations[0]).value();
  };
  EXPECT_NE(hash("op = 'softmax'"), hash("op = 'layer_norm'"));
}

}  // namespace
}  // namespace gridmark
