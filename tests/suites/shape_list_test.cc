#include "suites/file_suite.h"
#include "tests/suites/suite_testing.h"

namespace gridmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<Matrix> FromCsv(const std::string& csv) {
  const ScratchDir dir;
  GM_ASSIGN_OR_RETURN(const Suite suite,
                      MakeFileSuite(dir.Write("s.csv", csv), {.devices = {"cpu"}}));
  return Expand(suite);
}

TEST(ShapeListTest, ReadsAFileHoweverItWasSaved) {
  const std::string clean = "name,M,N,K,transB,dtype\nup,4096,16,1760,T,bf16\n";
  const std::vector<std::string> files = {
      clean,
      "# " + clean,
      clean + "Total,4096,16,1760,,\n",
      "name,M,N,K,transB,dtype\nup,4.096E+03,1.6000e1,1760,T,bf16\n",
      "\xEF\xBB\xBF" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
      absl::StrReplaceAll(clean, {{"\n", "\r"}, {",", " ; "}}),
      Utf16(absl::StrReplaceAll(clean, {{",", "\t"}})),
      "Our shapes,,\n\n# exported\n" + clean + ",,,,,\n\n" + clean,
      "K,Trans B,n,m,DTYPE,Name,\n\"1,760\",TRUE,16.0,4 096,BFloat16,\"up\",\n",
      "sep=;\nname;m;n;k;transpose_b;dtype\nup;4.096;16,00;1.760,0;yes;bf16"};
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    GM_ASSERT_OK_AND_ASSIGN(const Matrix matrix, FromCsv(file));
    EXPECT_THAT(RunNames(matrix), ElementsAre("s_up_4096x16x1760_bf16_nt cpu @ cpu"));
  }
}

TEST(ShapeListTest, NamesTheLineOfAFault) {
  const std::map<std::string, std::string> faults = {
      {"M,N,K\n1,2,3\n#N/A,2,3\n", "s.csv:3: 'M' must be an integer"},
      {"M,N,K\n1,2,3\n\n1,x,3\n", "s.csv:4: 'N' must be an integer"},
      {"M,N,K\n1,2.5,3\n", "s.csv:2: 'N' must be an integer"},
      {"M,N,K\n1,0.500,3\n", "s.csv:2: 'N' must be an integer"},
      {"M;N;K\n1;2;3.000\n", "s.csv:2: K is \"3.000\", which may be thousands or decimals"},
      {"M,N,K\n1,2,1.23E+05\n", "s.csv:2: K is \"1.23E+05\", which may have been rounded"},
      {"M,N,K\n1,2,1.25e1\n", "s.csv:2: 'K' must be an integer"},
      {"M,N,K\n1,,3\n", "s.csv:2: 'n' is missing"},
      {"M,N,K\n4,096,2,3\n", "s.csv:2: the row has 4 cells, but the header has 3"},
      {"M,N,K\n\"1,2,3\n", "s.csv:2: a quote is never closed"},
      {"M,N,K,m\n1,2,3,4\n", "s.csv:1: more than one column"},
      {"M,N,K,transA\n1,2,3,C\n", "s.csv:2: 'transA' must be N or T"},
      {"N,C,H,W,K\n1,2,3,4,5\n", "s.csv:2: 'r' is missing"},
      {"rows,cols\n1,2\n", "s.csv:1: these columns fit both softmax and layer_norm"},
      {"heads,seq,head_dim,causal\n1,2,3,x\n", "s.csv:2: 'causal' must be true or false"},
      {"M,N,K,dtype\n1,2,3,torch.float64\n", "s.csv:2: unknown value of dtype"},
      {"M,N,K,dtype\n1,2,3,tf32\n", "s.csv:2: unknown value of dtype"},
      {"M,N,K,a_type\n1,2,3,x\n", "s.csv:1: the column 'a_type' seems to give a type or a layout"},
      {"M,N,K,layout\n1,2,3,x\n", "s.csv:1: the column 'layout' seems to give"},
      {"M,N,K,elem\n1,2,3,bf16\n", "s.csv:2: the column 'elem' seems to give"},
      {"M,N,K,mode\n1,2,3,TN\n", "s.csv:2: the column 'mode' seems to give"},
      {"N,C,H,W,K,R,S,fmt\n1,1,1,1,1,1,1,NHWC\n", "s.csv:2: the column 'fmt' seems to give"},
      {"M,N,K,weight\n1,2,3,int8\n", "s.csv:2: the column 'weight' seems to give"},
      {"M,N,K\n", "no shapes below the header"},
      {"1,2,3\n", "found no header"}};
  for (const auto& [csv, error] : faults) EXPECT_THAT(ErrorOf(FromCsv(csv)), HasSubstr(error));
}

TEST(ShapeListTest, ReadsTypesAndLayoutsAsFrameworksSpellThem) {
  EXPECT_THAT(RunNames(FromCsv("M,N,K,dtype,outdtype,acc_type,layer_type\n"
                               "8,4,2,torch.bfloat16,torch.float32,f32,dense\n"
                               "8,4,2,float8_e4m3fn,bf16_r,f32,dense\n")
                           .value()),
              ElementsAre("s_8x4x2_bf16_f32 cpu @ cpu", "s_8x4x2_fp8_bf16 cpu @ cpu"));
  EXPECT_THAT(RunNames(FromCsv("N,C,H,W,K,R,S,precision,memory_format\n"
                               "1,2,3,4,5,1,1,FP32,torch.channels_last\n")
                           .value()),
              ElementsAre("s_1x2x3x4_5x1x1_nhwc_f32 cpu @ cpu"));
}

TEST(ShapeListTest, AListWhoseWeightsAreUnclearOpensWithoutThem) {
  const std::map<std::string, std::string> files = {
      {"M,N,K,weight\n1,2,3,7\n4,5,6,6x5\n", "s.csv:3: 'weight' must be a number from 0"},
      {"M;N;K;count\n1;2;3;1.500\n", "s.csv:2: count is \"1.500\", which may be thousands"},
      {"M,N,K,count,weight\n1,2,3,4,5\n", "s.csv:1: ignoring the columns count, weight"}};
  for (const auto& [file, warning] : files) {
    const ScratchDir dir;
    GM_ASSERT_OK_AND_ASSIGN(const Suite suite, MakeFileSuite(dir.Write("s.csv", file), {}));
    EXPECT_THAT(suite.warnings, ElementsAre(HasSubstr(warning)));
    EXPECT_THAT(suite.models.at("s").leaves[0]->tags, testing::IsEmpty());
  }
}

TEST(ShapeListTest, WeightsAddUpAndMoveNoId) {
  GM_ASSERT_OK_AND_ASSIGN(const Matrix plain, FromCsv("M,N,K\n1,2,3\n1,2,3\n4,5,6\n"));
  GM_ASSERT_OK_AND_ASSIGN(const Matrix weighted,
                          FromCsv("M,N,K,Calls\n1,2,3,\"1,000\"\n1,2,3,0.5\n4,5,6,0\n"));
  EXPECT_EQ(RunIds(weighted), RunIds(plain));
  EXPECT_THAT(plain.runs[0].tags, testing::IsEmpty());
  EXPECT_THAT(weighted.runs[0].tags, ElementsAre("s", "weight:s=1000.5"));
  EXPECT_THAT(weighted.runs[1].tags, testing::IsEmpty());
}

TEST(ShapeListTest, TheTableSuppliesWhatTheRowsLack) {
  const std::string suite =
      Edited({{"m = 64\nn = 32", "shapes = 'rows.csv'"}, {"16\n", "[8, 16]\n"}});
  GM_ASSERT_OK_AND_ASSIGN(const Matrix matrix,
                          ExpandText(suite, {{"rows.csv", "M,N,K\n1,2,3\n4,5,\n"}}));
  EXPECT_THAT(RunNames(matrix),
              ElementsAre(HasSubstr("1x2x3"), HasSubstr("4x5x8"), HasSubstr("4x5x16")));
  EXPECT_THAT(ErrorOf(ExpandText(suite, {{"rows.csv", "M,N,K\n1,2,3\n"}})),
              HasSubstr("suite.toml:5: 'k' has no effect"));
}

TEST(ShapeListTest, TheHeaderTellsTheOperation) {
  EXPECT_THAT(
      RunNames(FromCsv("W;H;C;N;K;S;R;pad w;Stride;layout\n9;8;4;2;6;3;1;1;2;NHWC").value()),
      ElementsAre("s_2x4x8x9_6x1x3_s2_p0x1_nhwc_f16 cpu @ cpu"));
  EXPECT_THAT(
      RunNames(FromCsv("B,heads,kv_heads,seq_len,head_dim,causal\n2,8,2,64,32,yes").value()),
      ElementsAre("s_b2_h8x2_s64_d32_causal_f16 cpu @ cpu"));
  const std::string suite = Edited({{"m = 64\nn = 32\nk = 16", "shapes = 'rows.csv'"}});
  EXPECT_THAT(ErrorOf(ExpandText(suite, {{"rows.csv", "N,C,H,W,K,R,S\n1,2,3,4,5,1,1\n"}})),
              HasSubstr("rows.csv:1: these are the columns of conv, but 'op' is matmul"));
}

TEST(ShapeListTest, TheSuiteTellsAServingOperation) {
  const auto list = [](const std::string& op, const std::string& csv) {
    return ExpandText(
        Edited({{"m = 64\nn = 32\nk = 16", "shapes = 'rows.csv'"}, {"\"matmul\"", "'" + op + "'"}}),
        {{"rows.csv", csv}});
  };
  EXPECT_THAT(
      RunNames(list("quantized_matmul", "Served\n\nM;N;K;Weights;Group Size\n1;64;256;FP8;64\n")
                   .value()),
      ElementsAre(HasSubstr("1x64x256_fp8_g64")));
  EXPECT_THAT(RunNames(list("rope", "Tokens,Heads,Head Dim\n4,2,8\n").value()),
              ElementsAre(HasSubstr("4x2x8")));
  EXPECT_THAT(RunNames(list("rms_norm", "rows,cols\n3,5\n").value()),
              ElementsAre(HasSubstr("3x5")));
  EXPECT_THAT(ErrorOf(list("rope", "M,N,K\n1,2,3\n")),
              HasSubstr("rows.csv:1: found no header with two columns of rope"));
}

TEST(ShapeListTest, ReadsThePublicLists) {
  GM_SKIP_WITHOUT_SHARED();
  GM_ASSERT_OK_AND_ASSIGN(const Matrix matrix,
                          FromCsv(ReadFile(SharedDir() / "workloads/gemm_shapes.csv").value()));
  ASSERT_EQ(matrix.runs.size(), 24);
  EXPECT_EQ(matrix.runs[3].name, "s_train_large_odd_tn_5124x9124x4096_f16_tn cpu @ cpu");
  const auto names = [](const char* file) {
    return RunNames(FromCsv(ReadFile(SharedDir() / "workloads" / file).value()).value());
  };
  EXPECT_THAT(names("conv_shapes.csv"),
              testing::Contains("s_stem_7x7_16x3x224x224_64x7x7_s2_p3_nchw_f32 cpu @ cpu"));
  EXPECT_THAT(names("attention_shapes.csv"),
              testing::Contains("s_mqa_odd_b1_h32x1_s4145_d256_bf16 cpu @ cpu"));
}

}  // namespace
}  // namespace gridmark
