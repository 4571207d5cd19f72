#include "results/compare/by_model.h"

#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

Record RunOf(const std::string& generation, const std::string& device, double ns,
             const std::string& compiler = "builtin") {
  Record record = Timed(generation + " @ " + device, ns, device);
  record.generation_id = "id-" + generation;
  record.compiler = {compiler, "1"};
  return record;
}

// Model, execution, compiler, config, tuning, target and device.
std::string PartsText(const Record& record, const std::string& generation = "") {
  const RunParts p = SplitRun(record, generation);
  return absl::StrCat(p.model, "|", p.execution, "|", p.compiler, "|", p.config, "|",
                      p.tuned ? "tuned" : "", "|", p.target, "|", p.device);
}

std::string PairingError(const std::vector<Record>& all, const char* base, const char* next) {
  return ErrorOf(PairByModel(all, all, base, next));
}

TEST(ByModel, SplitsEveryPartOfAName) {
  EXPECT_EQ(PartsText(RunOf("gemm sm_80", "a100", 1)), "gemm||builtin|default||sm_80|a100");
  EXPECT_EQ(PartsText(RunOf("gemm sm_90a/splitk by triton tuned cold with zeros", "h100", 1)),
            "gemm|cold with zeros|triton|splitk|tuned|sm_90a|h100");
  EXPECT_EQ(PartsText(Timed("gemm sm_80 tuned_run @ h100 (moved)", 1)),
            "gemm|tuned_run||default||sm_80|h100 (moved)");
  EXPECT_EQ(PartsText(RunOf("my cpu net cpu with cpu", "cpu", 1)),
            "my cpu net|with cpu|builtin|default||cpu|cpu");
  EXPECT_EQ(PartsText(RunOf("net cpu/fast math long run", "cpu", 1), "net cpu/fast math"),
            "net|long run|builtin|fast math||cpu|cpu");
}

TEST(ByModel, TakesAnotherToolsBenchmarkForAModel) {
  EXPECT_EQ(PartsText(Timed("copy cpu/8", 1, "host")), "copy cpu/8||||||host");
  EXPECT_EQ(PartsText(Timed("copy T=U8 @ NVIDIA L4", 1, "NVIDIA L4")), "copy T=U8||||||NVIDIA L4");
  EXPECT_EQ(PartsText(RunOf("bert latency by inductor", "H100", 1, "inductor")),
            "bert latency||inductor||||H100");
}

TEST(ByModel, PairsTwoCompilersWithTheirCompilations) {
  const Record broken = Untimed("c sm_80/t @ h100", RecordStatus::kCompileError, "no");
  const std::vector<Record> all = {RunOf("a sm_80", "h100", 100),
                                   RunOf("b sm_80", "h100", 100),
                                   RunOf("c sm_80", "h100", 100),
                                   RunOf("a sm_80/t", "h100", 200, "triton"),
                                   RunOf("d sm_80/t", "h100", 100, "triton"),
                                   broken,
                                   Compiled("a sm_80", {.binary_bytes = 10}),
                                   Compiled("a sm_80/t", {.binary_bytes = 20})};
  const absl::StatusOr<ModelSides> sides = PairByModel(all, all, "builtin", "compiler=triton");
  ASSERT_TRUE(sides.ok()) << sides.status();
  EXPECT_EQ(sides->next_label, "compiler=triton,config=t");
  const Comparison comparison = *Compare(sides->base, sides->next, {.force = true});
  EXPECT_NEAR(CaseNamed(comparison, "a").ratio->value, 2, 1e-9);
  EXPECT_EQ(CaseNamed(comparison, "b").verdict, Verdict::kRemoved);
  EXPECT_EQ(CaseNamed(comparison, "c").verdict, Verdict::kFailed);
  EXPECT_EQ(CaseNamed(comparison, "d").verdict, Verdict::kAdded);
  ASSERT_EQ(comparison.compilations.size(), 1);
  EXPECT_EQ(comparison.compilations[0].differences.at(0).after, 20);
}

TEST(ByModel, SaysHowToChoose) {
  const std::vector<Record> all = {RunOf("a sm_80", "a100", 1), RunOf("a sm_80", "h100", 1),
                                   RunOf("a sm_90a", "h100", 1), RunOf("a sm_90a/h100", "h200", 1),
                                   RunOf("b cpu", "cpu", 1)};
  EXPECT_EQ(PairingError(all, "a100", "device=h100"),
            "the new side has 2 runs of 'a', which differ in target (sm_80, sm_90a); choose one, "
            "as in --new-select device=h100,target=sm_80");
  EXPECT_EQ(PairingError(all, "a100", "device=h100, sm_80"), "");
  EXPECT_EQ(PairingError(all, "h100", "a100"),
            "--base-select: 'h100' is ambiguous; write device=h100 or config=h100");
  EXPECT_THAT(PairingError(all, "device=a10", ""), testing::HasSubstr("did you mean 'a100'"));
  EXPECT_THAT(PairingError(all, "devise=a100", ""), testing::HasSubstr("did you mean 'device'"));
  EXPECT_THAT(PairingError(all, "a100,sm_90a", ""), testing::HasSubstr("no run has all of"));
  EXPECT_THAT(PairingError(all, "a100", "cpu"), testing::HasSubstr("no model is on both sides"));
}

}  // namespace
}  // namespace gridmark
