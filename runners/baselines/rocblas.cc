#include "runners/baselines/rocblas.h"

#include <map>

#include "runners/baselines/column_major_gemm.h"
#include "runners/drivers/hip/hip_api.h"

namespace gridmark {
namespace {

// From rocblas-types.h.
constexpr int kDefaultMath = 0;
constexpr int kXf32Math = 1;

int Operation(const ColumnMajorGemm::Matrix& matrix) { return matrix.transposed ? 112 : 111; }

absl::StatusOr<int> DataType(ElementType type) {
  using enum ElementType;
  const std::map<ElementType, int> codes = {{kF16, 150}, {kF32, 151}, {kF64, 152},
                                            {kI8, 160},  {kI32, 162}, {kBF16, 168}};
  if (codes.contains(type)) return codes.at(type);
  return absl::UnimplementedError(absl::StrCat("it has no ", ElementTypeName(type), " matmul"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<BaselineLibrary>> Rocblas::Open(Driver& driver) {
  GM_ASSIGN_OR_RETURN(SharedLibrary library,
                      OpenRocmLibrary("GRIDMARK_ROCBLAS_LIBRARY",
                                      {"librocblas.so.5", "librocblas.so.4", "librocblas.so"}));
  library.SetErrorTextFrom("rocblas_status_to_string");
  std::unique_ptr<Rocblas> rocblas(new Rocblas);
  ApiCall<GpuHandle*> create;
  ApiCall<GpuHandle, GpuHandle> set_stream;
  ApiCall<char*, size_t> get_version;
  library.Bind(create, "rocblas_create_handle");
  library.Bind(set_stream, "rocblas_set_stream");
  library.Bind(get_version, "rocblas_get_version_string");
  library.Bind(rocblas->destroy_, "rocblas_destroy_handle");
  library.Bind(rocblas->gemm_, "rocblas_gemm_strided_batched_ex");
  GM_RETURN_IF_ERROR(library.AllBound());
  library.Bind(rocblas->set_math_mode_, "rocblas_set_math_mode");

  char version[256] = {};
  GM_RETURN_IF_ERROR(get_version(version, sizeof version - 1));
  rocblas->version_ = version;
  GM_RETURN_IF_ERROR(create(&rocblas->handle_));
  GM_RETURN_IF_ERROR(set_stream(rocblas->handle_, driver.Stream()));
  return rocblas;
}

Rocblas::~Rocblas() {
  if (handle_ != nullptr) destroy_(handle_).IgnoreError();
}

absl::StatusOr<Work> Rocblas::Matmul(const MatmulCall& call, BaselineResult& library) const {
  library.version = version_;
  GM_ASSIGN_OR_RETURN(const ColumnMajorGemm g, ToColumnMajor(call));
  GM_ASSIGN_OR_RETURN(const int in, DataType(call.shape.dtype));
  GM_ASSIGN_OR_RETURN(const int out, DataType(call.shape.out_dtype));
  GM_ASSIGN_OR_RETURN(const int sum, DataType(g.sum_type));
  if (set_math_mode_.function != nullptr) {
    GM_RETURN_IF_ERROR(
        set_math_mode_(handle_, call.math == Math::kTf32 ? kXf32Math : kDefaultMath));
  }
  return Work{{"rocblas", [=, this] {
                 return gemm_(handle_, Operation(g.a), Operation(g.b), g.m, g.n, g.k, &g.alpha,
                              g.a.data, in, g.a.leading, g.a.stride, g.b.data, in, g.b.leading,
                              g.b.stride, &g.beta, g.c.data, out, g.c.leading, g.c.stride, g.c.data,
                              out, g.c.leading, g.c.stride, g.batch, sum, 0, 0, 0);
               }}};
}

}  // namespace gridmark
