#include "tests/random_graphs/compile_quickly.h"

#include "codegen/amd/amd_vendor.h"
#include "codegen/compilers/build_program.h"
#include "codegen/cpu/cpu_vendor.h"
#include "codegen/internal/types.h"
#include "codegen/nvidia/nvidia_vendor.h"
#include "llvm/IR/Module.h"

namespace gridmark {
namespace codegen {
namespace {

class QuickVendor : public Vendor {
 public:
  explicit QuickVendor(std::unique_ptr<Vendor> real)
      : Vendor(real->hardware()), real_(std::move(real)) {}

  void LoadDialects(mlir::MLIRContext& context) const override { real_->LoadDialects(context); }
  const GpuOps* gpu() const override { return real_->gpu(); }
  void MarkKernel(LLVM::LLVMFuncOp function, const Launch& launch) const override {
    real_->MarkKernel(function, launch);
  }
  void EmitMatmul(Kernel& kernel, const MatmulDispatch& matmul) const override {
    real_->EmitMatmul(kernel, matmul);
  }
  void EmitAttention(Kernel& kernel, const AttentionDispatch& attention) const override {
    real_->EmitAttention(kernel, attention);
  }
  void EmitThin(Kernel& kernel, const ThinDispatch& conv) const override {
    real_->EmitThin(kernel, conv);
  }
  void EmitQuantized(Kernel& kernel, const QuantizedDispatch& product) const override {
    real_->EmitQuantized(kernel, product);
  }
  void EmitPackCodes(Kernel& kernel, const PackCodesDispatch& pack) const override {
    real_->EmitPackCodes(kernel, pack);
  }
  std::string LoweringPasses() const override { return real_->LoweringPasses(); }
  absl::StatusOr<Binary> Assemble(llvm::Module& module, StageDump& /*dump*/) const override {
    return Binary{.extension = ".ll", .bytes = Spell(module)};
  }

 private:
  const std::unique_ptr<Vendor> real_;
};

std::unique_ptr<Vendor> CreateVendor(const Hardware& hardware) {
  if (hardware.IsCpu()) return CreateCpuVendor(hardware);
  return hardware.backend == Backend::kCuda ? CreateNvidiaVendor(hardware)
                                            : CreateAmdVendor(hardware);
}

}  // namespace
}  // namespace codegen

absl::StatusOr<Compilation> CompileQuickly(const GenerationConfig& generation) {
  const std::string& target = generation.compile->target;
  const codegen::Hardware* hardware = codegen::FindHardware(target, codegen::HostCpuLevel());
  if (hardware == nullptr) return BadInput("unknown target '", target, "'");
  return codegen::BuildProgram(generation, codegen::QuickVendor(codegen::CreateVendor(*hardware)),
                               {});
}

}  // namespace gridmark
