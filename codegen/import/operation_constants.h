#pragma once

namespace gridmark::codegen {

// Of a generated layer norm. It is the default of PyTorch and of ONNX.
inline constexpr double kLayerNormEpsilon = 1e-5;

}  // namespace gridmark::codegen
