// What differs between NVIDIA, AMD and the CPU. Each has one implementation, in its own folder.
#pragma once

#include "codegen/emit/gpu_ops.h"
#include "codegen/hardware.h"
#include "codegen/internal/stage_dump.h"
#include "definitions/manifest.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace gridmark::codegen {

struct Binary {
  std::string extension;  // ".cubin", ".hsaco" or ".so"
  std::string bytes;
  std::string ptx;
  // Registers and spills by kernel name, where the vendor's tools report them.
  std::map<std::string, KernelStatistics> kernels;
};

class Vendor {
 public:
  explicit Vendor(const Hardware& hardware) : hardware_(hardware) {}
  virtual ~Vendor() = default;

  const Hardware& hardware() const { return hardware_; }

  virtual void LoadDialects(mlir::MLIRContext& /*context*/) const {}

  // Null for the CPU.
  virtual const GpuOps* gpu() const { return nullptr; }

  // Adds the attributes that make a finished function a kernel.
  virtual void MarkKernel(LLVM::LLVMFuncOp /*function*/, const Launch& /*launch*/) const {}

  virtual void EmitMatmul(Kernel& kernel, const MatmulDispatch& matmul) const = 0;
  // GPUs only.
  virtual void EmitAttention(Kernel& /*kernel*/, const AttentionDispatch& /*attention*/) const {}
  // Only with Hardware::HasMmaSync.
  virtual void EmitThin(Kernel& /*kernel*/, const ThinDispatch& /*conv*/) const {}
  virtual void EmitQuantized(Kernel& /*kernel*/, const QuantizedDispatch& /*product*/) const {}
  virtual void EmitPackCodes(Kernel& /*kernel*/, const PackCodesDispatch& /*pack*/) const {}

  // The passes that remove the vendor's ops and whatever else the common lowering cannot take.
  virtual std::string LoweringPasses() const = 0;

  virtual absl::StatusOr<Binary> Assemble(llvm::Module& module, StageDump& dump) const = 0;

 private:
  const Hardware& hardware_;
};

}  // namespace gridmark::codegen
