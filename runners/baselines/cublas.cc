#include "runners/baselines/cublas.h"

#include <algorithm>

#include "runners/baselines/cublas_types.h"
#include "runners/drivers/cuda/cuda_api.h"

namespace gridmark {
namespace {

constexpr int64_t kWorkspaceBytes = 64 << 20;

// From cublas_api.h, which a CUDA installation need not have.
constexpr int kDefaultAlgorithm = -1;
constexpr int kNoReducedPrecisionReduction = 16;
constexpr int kTrials = 5;

absl::StatusOr<double> LeastTime(Driver& driver, const Work& work) {
  GM_RETURN_IF_ERROR(Enqueue(work));
  GM_RETURN_IF_ERROR(driver.Synchronize());
  GM_ASSIGN_OR_RETURN(const Work fused, driver.Fuse(work));
  Timer& timer = driver.GetTimer();
  for (int i = 0; i < kTrials; ++i)
    GM_RETURN_IF_ERROR(timer.Time([&] { return driver.FlushCache(); }, fused));
  GM_ASSIGN_OR_RETURN(const std::vector<Sample> samples, timer.Collect());
  return std::ranges::min(samples, {}, &Sample::span_ns).span_ns;
}

}  // namespace

absl::StatusOr<std::unique_ptr<BaselineLibrary>> Cublas::Open(Driver& driver) {
  GM_ASSIGN_OR_RETURN(const CudaApi* api, GetCudaApi());
  int driver_version = 0;
  GM_RETURN_IF_ERROR(api->driver_version(&driver_version));
  GpuHandle stream = driver.Stream();
  GM_ASSIGN_OR_RETURN(SharedLibrary library,
                      OpenToolkitLibrary("GRIDMARK_CUBLAS_LIBRARY", "libcublas", driver_version));
  library.SetErrorTextFrom("cublasGetStatusString");
  std::unique_ptr<Cublas> cublas(new Cublas(driver));
  ApiCall<GpuHandle*> create;
  ApiCall<GpuHandle, int*> get_version;
  ApiCall<GpuHandle, GpuHandle> set_stream;
  ApiCall<GpuHandle, void*, size_t> set_workspace;
  ApiCall<GpuHandle, int> set_math_mode;
  library.Bind(create, "cublasCreate_v2");
  library.Bind(get_version, "cublasGetVersion_v2");
  library.Bind(set_stream, "cublasSetStream_v2");
  library.Bind(set_workspace, "cublasSetWorkspace_v2");
  library.Bind(set_math_mode, "cublasSetMathMode");
  library.Bind(cublas->destroy_, "cublasDestroy_v2");
  library.Bind(cublas->gemm_, "cublasGemmStridedBatchedEx");
  GM_RETURN_IF_ERROR(library.AllBound());

  GM_ASSIGN_OR_RETURN(cublas->workspace_, driver.Allocate(kWorkspaceBytes));
  GM_RETURN_IF_ERROR(create(&cublas->handle_));
  GM_RETURN_IF_ERROR(get_version(cublas->handle_, &cublas->version_));
  // Setting the stream resets the workspace, so it comes first.
  GM_RETURN_IF_ERROR(set_stream(cublas->handle_, stream));
  GM_RETURN_IF_ERROR(set_workspace(cublas->handle_, cublas->workspace_.get(), kWorkspaceBytes));
  // Otherwise it may add the parts of a split sum in the output's 16-bit type.
  GM_RETURN_IF_ERROR(set_math_mode(cublas->handle_, kNoReducedPrecisionReduction));
  GM_ASSIGN_OR_RETURN(cublas->lt_,
                      CublasLt::Open(library, {cublas->handle_, stream, cublas->workspace_.get(),
                                               kWorkspaceBytes}));
  return cublas;
}

Cublas::~Cublas() {
  if (handle_ != nullptr) destroy_(handle_).IgnoreError();
}

absl::StatusOr<Work> Cublas::Matmul(const MatmulCall& call, BaselineResult& library) const {
  library.version = absl::StrCat(version_ / 10000, ".", version_ / 100 % 100, ".", version_ % 100);
  absl::StatusOr<std::vector<Work>> offered = lt_->Matmuls(call);
  std::vector<Work> works = offered.value_or(std::vector<Work>());
  if (absl::StatusOr<Work> plain = Gemm(call); plain.ok()) works.insert(works.begin(), *plain);
  absl::StatusOr<Work> best =
      offered.ok() ? absl::UnimplementedError("it has no such matmul") : offered.status();
  double best_ns = 0;
  for (const Work& work : works) {
    const absl::StatusOr<double> ns = LeastTime(driver_, work);
    if (!ns.ok() && !best.ok()) best = ns.status();
    if (!ns.ok() || (best.ok() && *ns >= best_ns)) continue;
    best = work;
    best_ns = *ns;
  }
  if (best.ok()) library.core = best->front().name;
  return best;
}

absl::StatusOr<Work> Cublas::Gemm(const MatmulCall& call) const {
  GM_ASSIGN_OR_RETURN(const ColumnMajorGemm g, ToColumnMajor(call));
  GM_ASSIGN_OR_RETURN(const CublasTypes types, CublasTypesOf(call));
  const auto [in, out, sum, compute] = types;
  return Work{{"cublasGemmEx", [=, this] {
                 return gemm_(handle_, g.a.transposed, g.b.transposed, g.m, g.n, g.k, &g.alpha,
                              g.a.data, in, g.a.leading, g.a.stride, g.b.data, in, g.b.leading,
                              g.b.stride, &g.beta, g.c.data, out, g.c.leading, g.c.stride, g.batch,
                              compute, kDefaultAlgorithm);
               }}};
}

}  // namespace gridmark
