#include "codegen/nvidia/nvidia_vendor.h"

#include "codegen/emit/tiled_attention.h"
#include "codegen/emit/tiled_matmul.h"
#include "codegen/lower/machine_code.h"
#include "codegen/nvidia/mma_sync_math.h"
#include "codegen/nvidia/nvvm.h"
#include "codegen/nvidia/ptxas.h"
#include "codegen/nvidia/quantized_matmul.h"
#include "codegen/nvidia/thin_convolution.h"
#include "codegen/nvidia/wgmma_attention.h"
#include "codegen/nvidia/wgmma_matmul.h"

namespace gridmark::codegen {
namespace {

// With more shared memory than this, a block is one of few on its multiprocessor anyway.
constexpr int64_t kLargeSharedBytes = 40 << 10;

class NvidiaOps : public GpuOps {
 public:
  Value ThreadId(Builder& b) const override { return NVVM::ThreadIdXOp::create(b, b.getI32Type()); }
  Value BlockId(Builder& b) const override { return NVVM::BlockIdXOp::create(b, b.getI32Type()); }
  void Barrier(Kernel& k) const override { NVVM::BarrierOp::create(k.builder()); }

  Value ShuffleWord(Kernel& k, Value word, int mask) const override {
    return NVVM::ShflOp::create(k.builder(), word.getType(), k.AsI32(-1), word, k.AsI32(mask),
                                k.AsI32(31), NVVM::ShflKind::bfly, mlir::UnitAttr());
  }
  int ShuffleLanes() const override { return 32; }

  Value Exp2(Builder& b, Value x) const override {
    return CallUnary(b, "llvm.nvvm.ex2.approx.ftz", x);
  }
  Value Reciprocal(Builder& b, Value x) const override {
    return CallUnary(b, "llvm.nvvm.rcp.approx.ftz.f", x);
  }

  void KeepOrder(Kernel& k) const override { Assembly(k.builder(), nullptr, {}, "", ""); }

  void CopyAsync(Kernel& k, Value to, Value from, Value valid) const override {
    const Value bytes_read = valid ? k.AsI32(k.Select(valid, kChunkBytes, 0)) : Value();
    NVVM::CpAsyncOp::create(k.builder(), to, from, kChunkBytes, NVVM::LoadCacheModifierKind::CG,
                            bytes_read);
  }

  void CommitCopies(Kernel& k) const override { NVVM::CpAsyncCommitGroupOp::create(k.builder()); }

  void WaitForCopies(Kernel& k, int pending) const override {
    NVVM::CpAsyncWaitGroupOp::create(k.builder(), pending);
  }

  // No kernel calls griddepcontrol.launch_dependents, so the next starts only as the last block
  // exits. Blocks that start sooner pile up on the few free multiprocessors, which took up to 2.4
  // times as long on an H100. The condition holds because no grid has a third dimension.
  Value AwaitEarlierLaunch(Kernel& k) const override {
    Builder& b = k.builder();
    const Value depth = Assembly(b, b.getI32Type(), {},
                                 "griddepcontrol.wait; mov.u32 $0, %nctaid.z;", "=r,~{memory}");
    return k.Less(k.Wrap(depth), 2);
  }

  void MeetCluster(Kernel& k, bool orders_memory) const override {
    Assembly(k.builder(), nullptr, {},
             orders_memory ? "barrier.cluster.arrive; barrier.cluster.wait;"
                           : "barrier.cluster.arrive.relaxed; barrier.cluster.wait;",
             "~{memory}");
  }

  Value LoadFromCluster(Kernel& k, Value place, const Index& rank) const override {
    Builder& b = k.builder();
    return Assembly(
        b, b.getI32Type(), {LLVM::PtrToIntOp::create(b, b.getI32Type(), place), k.AsI32(rank)},
        "{ .reg .b32 a; mapa.shared::cluster.u32 a, $1, $2; ld.shared::cluster.b32 $0, [a]; }",
        "=r,r,r,~{memory}");
  }
};

class NvidiaVendor : public Vendor {
 public:
  using Vendor::Vendor;

  void LoadDialects(mlir::MLIRContext& context) const override { context.getOrLoadDialect("nvvm"); }

  const GpuOps* gpu() const override { return &ops_; }

  void MarkKernel(LLVM::LLVMFuncOp function, const Launch& launch) const override {
    mlir::Builder b(function);
    function->setAttr("nvvm.kernel", b.getUnitAttr());
    function->setAttr("nvvm.maxntid", b.getDenseI32ArrayAttr(launch.block));
    if (launch.cluster > 1) {
      function->setAttr("nvvm.cluster_dim", b.getDenseI32ArrayAttr({launch.cluster, 1, 1}));
    }
    // One block per multiprocessor lets a tile's sums have all the registers.
    if (launch.shared_bytes > kLargeSharedBytes)
      function->setAttr("nvvm.minctasm", b.getI32IntegerAttr(1));
    for (auto [i, argument] : llvm::enumerate(launch.arguments)) {
      if (!argument.tensor_map) continue;
      const Type tensor_map = LLVM::LLVMArrayType::get(b.getI8Type(), 128);
      function.setArgAttr(i, "llvm.byval", mlir::TypeAttr::get(tensor_map));
      function.setArgAttr(i, "llvm.align", b.getI64IntegerAttr(64));
      function.setArgAttr(i, "nvvm.grid_constant", b.getUnitAttr());
    }
  }

  void EmitMatmul(Kernel& kernel, const MatmulDispatch& matmul) const override {
    if (matmul.schedule.path == MatmulPath::kWgmma) return EmitWgmmaMatmul(kernel, matmul);
    EmitTiledMatmul(kernel, matmul, CreateMmaSyncMath);
  }

  void EmitAttention(Kernel& kernel, const AttentionDispatch& attention) const override {
    if (attention.schedule.path == MatmulPath::kWgmma) return EmitWgmmaAttention(kernel, attention);
    EmitTiledAttention(kernel, attention, CreateMmaSyncMath);
  }

  void EmitThin(Kernel& kernel, const ThinDispatch& conv) const override {
    EmitThinConvolution(kernel, conv);
  }
  void EmitQuantized(Kernel& kernel, const QuantizedDispatch& product) const override {
    EmitQuantizedMatmul(kernel, product);
  }
  void EmitPackCodes(Kernel& kernel, const PackCodesDispatch& pack) const override {
    EmitPackedCodes(kernel, pack.product);
  }

  std::string LoweringPasses() const override { return "convert-nvvm-to-llvm"; }

  absl::StatusOr<Binary> Assemble(llvm::Module& module, StageDump& dump) const override {
    GM_ASSIGN_OR_RETURN(std::string ptx, CompileLlvm(module, "nvptx64-nvidia-cuda", hardware(),
                                                     CodeForm::kAssembly, dump));
    GM_RETURN_IF_ERROR(dump.Write("kernels.ptx", ptx));
    GM_ASSIGN_OR_RETURN(Cubin cubin, AssemblePtx(ptx, hardware().target, dump.tools().ptxas));
    return Binary{".cubin", std::move(cubin.bytes), std::move(ptx), std::move(cubin.kernels)};
  }

 private:
  NvidiaOps ops_;
};

}  // namespace

std::unique_ptr<Vendor> CreateNvidiaVendor(const Hardware& hardware) {
  return std::make_unique<NvidiaVendor>(hardware);
}

}  // namespace gridmark::codegen
