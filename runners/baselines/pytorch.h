// PyTorch as the baseline of convolutions, attention, softmax, layer norm and ONNX models.
//
// It runs in the default Python environment, on copies of the inputs. Its outputs are copied back
// for the check. Its samples alternate with the program's, and are taken by the same method.
#pragma once

#include "runners/baselines/baselines.h"

namespace gridmark {

bool SuitsPytorch(const Program& program);

// As it runs by itself, and after torch.compile.
absl::StatusOr<std::unique_ptr<BaselineLibrary>> OpenPytorch(Driver& driver);
absl::StatusOr<std::unique_ptr<BaselineLibrary>> OpenTorchCompile(Driver& driver);

}  // namespace gridmark
