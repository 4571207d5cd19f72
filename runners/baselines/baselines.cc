#include "runners/baselines/baselines.h"

#include "runners/baselines/cblas.h"
#include "runners/baselines/cublas.h"
#include "runners/baselines/matmul_library.h"
#include "runners/baselines/pytorch.h"
#include "runners/baselines/rocblas.h"

namespace gridmark {
namespace {

constexpr BaselineKind kBaselines[] = {
    {.name = "cublas", .backend = Backend::kCuda, .serves = IsPlainMatmul, .open = Cublas::Open},
    {.name = "rocblas", .backend = Backend::kHip, .serves = IsPlainMatmul, .open = Rocblas::Open},
    {.name = "openblas", .backend = Backend::kCpu, .serves = IsPlainMatmul, .open = OpenOpenblas},
    {.name = "blis", .backend = Backend::kCpu, .serves = IsPlainMatmul, .open = OpenBlis},
    {"pytorch", Backend::kCuda, SuitsPytorch, OpenPytorch},
    {"pytorch", Backend::kHip, SuitsPytorch, OpenPytorch},
    {"pytorch", Backend::kCpu, SuitsPytorch, OpenPytorch},
    {"torch.compile", Backend::kCuda, SuitsPytorch, OpenTorchCompile},
    {"torch.compile", Backend::kHip, SuitsPytorch, OpenTorchCompile},
    {"torch.compile", Backend::kCpu, SuitsPytorch, OpenTorchCompile},
};

}  // namespace

std::vector<std::string> BaselineNames() {
  std::vector<std::string> names;
  for (const BaselineKind& kind : kBaselines) {
    if (names.empty() || names.back() != kind.name) names.emplace_back(kind.name);
  }
  return names;
}

const BaselineKind* ChooseBaseline(const Program& program, Backend backend,
                                   const std::vector<std::string>& preferred) {
  for (const std::vector<std::string>& names : {preferred, BaselineNames()}) {
    for (const std::string& name : names) {
      for (const BaselineKind& kind : kBaselines) {
        if (kind.name == name && kind.backend == backend && kind.serves(program)) return &kind;
      }
    }
  }
  return nullptr;
}

}  // namespace gridmark
