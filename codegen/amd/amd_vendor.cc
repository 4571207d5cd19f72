#include "codegen/amd/amd_vendor.h"

#include "codegen/amd/amd_matrix_math.h"
#include "codegen/binary/machine_kernel.h"
#include "codegen/emit/tiled_attention.h"
#include "codegen/emit/tiled_matmul.h"
#include "codegen/emit/work_tile.h"
#include "codegen/lower/link.h"
#include "codegen/lower/machine_code.h"
#include "llvm/IR/Module.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace gridmark::codegen {
namespace {

namespace ROCDL = mlir::ROCDL;  // NOLINT(readability-identifier-naming)

// Version 6, LLVM's default, would need ROCm 6.3.
constexpr int kCodeObjectVersion = 500;

// ds_swizzle_b32 stays within 32 lanes. In its mode of bit masks, the source is the lane's number
// ANDed with the offset's bits 0-4, ORed with its bits 5-9, and XORed with its bits 10-14.
constexpr int kSwizzleLanes = 32;
constexpr int kSwizzleXorShift = 10;

// An MI300X, MI325X or MI355X deals blocks out by turns to this many dies, or XCDs, each with an L2
// cache of its own (AMD's white papers on CDNA 3 and 4). With fewer, any order is still right.
constexpr int kDies = 8;

// A buffer load gives zeros from this offset on, whose size its descriptor states.
constexpr int64_t kGuardedBytes = (int64_t{1} << 31) - kChunkBytes;
constexpr unsigned kDescriptorSpace = 8;
// The descriptor's last word, as MLIR's amdgpu dialect writes it: any format but 0, and for RDNA
// also its reserved bit and the mode that checks the offset alone.
constexpr int kCdnaDescriptorFlags = 7 << 12 | 4 << 15;
constexpr int kRdnaDescriptorFlags = kCdnaDescriptorFlags | 1 << 24 | 3 << 28;

class AmdOps : public GpuOps {
 public:
  explicit AmdOps(const Hardware& hardware) : hardware_(hardware) {}

  Value ThreadId(Builder& b) const override {
    return ROCDL::ThreadIdXOp::create(b, b.getI32Type());
  }
  Value BlockId(Builder& b) const override { return ROCDL::BlockIdXOp::create(b, b.getI32Type()); }
  void Barrier(Kernel& k) const override { ROCDL::BarrierOp::create(k.builder()); }

  Value ShuffleWord(Kernel& k, Value word, int mask) const override {
    if (mask < kSwizzleLanes) {
      const Value pattern = k.AsI32(mask << kSwizzleXorShift | (kSwizzleLanes - 1));
      return ROCDL::DsSwizzleOp::create(k.builder(), word.getType(), word, pattern);
    }
    const Index source = k.ThreadId() % hardware_.lanes ^ mask;
    return ROCDL::DsBpermuteOp::create(k.builder(), word.getType(), k.AsI32(source * 4), word);
  }

  // ds_bpermute_b32 came with gfx8, and since gfx10 it may not leave its half of 64 lanes.
  int ShuffleLanes() const override {
    const std::string& name = hardware_.processor;
    return name.starts_with("gfx8") || name.starts_with("gfx9") ? hardware_.lanes : kSwizzleLanes;
  }

  Value Exp2(Builder& b, Value x) const override { return CallUnary(b, "llvm.amdgcn.exp2", x); }
  Value Reciprocal(Builder& b, Value x) const override {
    return CallUnary(b, "llvm.amdgcn.rcp", x);
  }

  void KeepOrder(Kernel& k) const override {
    ROCDL::SchedBarrier::create(k.builder(), /*mask=*/0U);
  }

  Index TileOfBlock(Kernel& k, int64_t count) const override {
    const MatrixGeneration generation = hardware_.matrix_generation;
    const Index block = k.BlockId();
    if (generation != MatrixGeneration::kCdna3 && generation != MatrixGeneration::kCdna4)
      return block;
    const Index first = FirstStepOfPart(block % kDies, count, kDies);
    return first + block / kDies;
  }

  // Other GPUs have other descriptors.
  bool HasGuardedLoads(const Buffer& buffer) const override {
    return hardware_.matrix_generation != MatrixGeneration::kNone &&
           buffer.ByteSize() <= kGuardedBytes;
  }

  Value LoadChunkOrZeros(Kernel& k, int buffer, const Index& offset, Value valid) const override {
    Builder& b = k.builder();
    const bool is_rdna = hardware_.matrix_path == MatmulPath::kWmma;
    const Value stride = Index(0).Materialize(b, b.getI16Type());
    const Value size = Index(kGuardedBytes).Materialize(b, b.getI64Type());
    const Value flags = k.AsI32(is_rdna ? kRdnaDescriptorFlags : kCdnaDescriptorFlags);
    const Value descriptor =
        ROCDL::MakeBufferRsrcOp::create(b, b.getType<LLVM::LLVMPointerType>(kDescriptorSpace),
                                        k.BufferPointer(buffer), stride, size, flags);
    const Index bytes = k.Select(valid, offset * ByteWidth(k.buffer(buffer).type), kGuardedBytes);
    const Value zero = k.AsI32(0);
    return ROCDL::RawPtrBufferLoadOp::create(
        b, mlir::VectorType::get(kChunkBytes / 4, b.getI32Type()), descriptor, k.AsI32(bytes),
        /*soffset=*/zero, /*aux=*/zero, nullptr, nullptr, nullptr);
  }

 private:
  const Hardware& hardware_;
};

class AmdVendor : public Vendor {
 public:
  using Vendor::Vendor;

  void LoadDialects(mlir::MLIRContext& context) const override {
    context.getOrLoadDialect("amdgpu");
    context.getOrLoadDialect("rocdl");
  }

  const GpuOps* gpu() const override { return &ops_; }

  void MarkKernel(LLVM::LLVMFuncOp function, const Launch& launch) const override {
    mlir::Builder b(function);
    function->setAttr("rocdl.kernel", b.getUnitAttr());
    function->setAttr("rocdl.flat_work_group_size",
                      b.getStringAttr(absl::StrCat(launch.block[0], ",", launch.block[0])));
  }

  void EmitMatmul(Kernel& kernel, const MatmulDispatch& matmul) const override {
    EmitTiledMatmul(kernel, matmul, [&](Kernel& k, ElementType type, const WarpTile& warp) {
      return CreateAmdMatrixMath(k, type, matmul.problem.tf32, warp);
    });
  }

  void EmitAttention(Kernel& kernel, const AttentionDispatch& attention) const override {
    EmitTiledAttention(kernel, attention, [](Kernel& k, ElementType type, const WarpTile& warp) {
      return CreateAmdMatrixMath(k, type, /*tf32=*/false, warp);
    });
  }

  std::string LoweringPasses() const override {
    return absl::StrCat("convert-amdgpu-to-rocdl{chipset=", hardware().processor, "}");
  }

  absl::StatusOr<Binary> Assemble(llvm::Module& module, StageDump& dump) const override {
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
    GM_ASSIGN_OR_RETURN(const std::string object, CompileLlvm(module, "amdgcn-amd-amdhsa",
                                                              hardware(), CodeForm::kObject, dump));
    Binary binary{.extension = ".hsaco"};
    GM_ASSIGN_OR_RETURN(binary.bytes, LinkSharedObject(object, {"--no-undefined"}));
    GM_ASSIGN_OR_RETURN(const CodeFile file, ReadCodeFile(binary.bytes));
    for (const MachineKernel& kernel : file.kernels) {
      if (kernel.lanes != hardware().lanes) {
        return BadInput("the kernels are planned for ", hardware().lanes,
                        " lanes, but the code for ", hardware().target, " has ", kernel.lanes);
      }
      binary.kernels[kernel.name] = StatisticsOf(kernel);
    }
    return binary;
  }

 private:
  AmdOps ops_{hardware()};
};

}  // namespace

std::unique_ptr<Vendor> CreateAmdVendor(const Hardware& hardware) {
  return std::make_unique<AmdVendor>(hardware);
}

}  // namespace gridmark::codegen
