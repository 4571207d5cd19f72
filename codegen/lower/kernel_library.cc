#include "codegen/lower/kernel_library.h"

#include "codegen/emit/emit_dispatch.h"
#include "codegen/internal/context.h"
#include "codegen/internal/pass_steps.h"
#include "codegen/internal/types.h"
#include "codegen/plan/signature.h"
#include "llvm/IR/Module.h"
#include "mlir/Target/LLVMIR/Export.h"

namespace gridmark::codegen {
namespace {

// Kernels on the wgmma path prepare their mbarriers first, and then wait by themselves.
void AwaitInputsOf(Kernel& kernel, const Dispatch& dispatch) {
  const auto unless_wgmma = [&](const auto& work) {
    if (work.schedule.path != MatmulPath::kWgmma) kernel.AwaitInputs();
  };
  std::visit(
      llvm::makeVisitor([&](const MatmulDispatch& matmul) { unless_wgmma(matmul); },
                        [&](const AttentionDispatch& attention) { unless_wgmma(attention); },
                        [](const SharedDispatch&) {}, [&](const auto&) { kernel.AwaitInputs(); }),
      dispatch.work);
}

void Emit(Kernel& kernel, const Dispatch& dispatch) {
  AwaitInputsOf(kernel, dispatch);
  const Vendor& vendor = kernel.vendor();
  std::visit(
      llvm::makeVisitor(
          [&](const LoopNestDispatch& nest) { EmitLoopNest(kernel, nest); },
          [&](const RowsDispatch& rows) { EmitRows(kernel, rows); },
          [&](const AttentionDispatch& attention) { vendor.EmitAttention(kernel, attention); },
          [&](const MatmulDispatch& matmul) { vendor.EmitMatmul(kernel, matmul); },
          [&](const PackDispatch& pack) { EmitPack(kernel, pack); },
          [&](const ClearDispatch& clear) { EmitClear(kernel, clear); },
          [&](const SplitSumDispatch& sum) { EmitSplitSum(kernel, sum); },
          [&](const DepthwiseDispatch& conv) { EmitDepthwise(kernel, conv); },
          [&](const ThinDispatch& conv) { vendor.EmitThin(kernel, conv); },
          [&](const QuantizedDispatch& product) { vendor.EmitQuantized(kernel, product); },
          [&](const PackCodesDispatch& pack) { vendor.EmitPackCodes(kernel, pack); },
          [&](const SharedDispatch& shared) {
            for (const Dispatch& part : shared.parts) kernel.AddPart([&] { Emit(kernel, part); });
          }),
      dispatch.work);
}

absl::StatusOr<Binary> Lower(ModuleOp kernels, const Vendor& vendor, StageDump& dump) {
  mlir::MLIRContext* context = kernels.getContext();
  const RelayStep emitted = {.name = "fusion and scheduling",
                             .stage = kStageMlir,
                             .format = "kernels.mlir",
                             .fixes_launches = true};
  GM_RETURN_IF_ERROR(EndModuleStep(kernels, emitted, dump));
  GM_RETURN_IF_ERROR(RunPassSteps(kernels, "cse", dump));
  GM_RETURN_IF_ERROR(dump.Write("kernels.mlir", kernels));
  GM_RETURN_IF_ERROR(RunPassSteps(kernels,
                                  absl::StrCat("gridmark-expand-fp8,gridmark-expand-math{cpu=",
                                               vendor.hardware().IsCpu() ? "true" : "false",
                                               "},lower-affine,", vendor.LoweringPasses(),
                                               ",arith-expand,convert-scf-to-cf,convert-to-llvm,"
                                               "reconcile-unrealized-casts"),
                                  dump));
  GM_RETURN_IF_ERROR(dump.Write("llvm-dialect.mlir", kernels));

  llvm::LLVMContext llvm_context;
  std::unique_ptr<llvm::Module> module;
  GM_RETURN_IF_ERROR(CaptureDiagnostics(context, [&] {
    module = mlir::translateModuleToLLVMIR(kernels, llvm_context, "kernels");
    return mlir::success(module != nullptr);
  }));
  if (dump.enabled()) GM_RETURN_IF_ERROR(dump.Write("kernels.ll", Spell(*module)));
  return vendor.Assemble(*module, dump);
}

}  // namespace

KernelLibrary::KernelLibrary(mlir::MLIRContext& context, const Vendor& vendor)
    : vendor_(vendor), module_(ModuleOp::create(mlir::UnknownLoc::get(&context))) {
  vendor.LoadDialects(context);
}

std::vector<Launch> KernelLibrary::Add(const Graph& graph, const Plan& plan) {
  std::vector<Launch> launches;
  launches.reserve(plan.dispatches.size());
  for (const Dispatch& dispatch : plan.dispatches)
    launches.push_back(Add(graph, plan.buffers, dispatch));
  // The first would overlap whatever prepares a sample.
  const auto first = llvm::find_if(launches, [](const Launch& launch) { return !launch.setup; });
  if (first != launches.end()) first->starts_early = false;
  return launches;
}

Launch KernelLibrary::Add(const Graph& graph, const std::vector<Buffer>& buffers,
                          const Dispatch& dispatch) {
  const Signature signature = SignatureOf(graph, buffers, dispatch);
  auto [entry, is_new] = launches_.try_emplace(signature.text);
  Launch& shared = entry->second;
  if (is_new) {
    const std::string name = absl::StrCat(KindOf(dispatch), "_", kernels_.size());
    Kernel kernel(*module_, name, vendor_, graph, buffers, signature.largest);
    kernel.launch().starts_early = dispatch.overlaps;
    Emit(kernel, dispatch);
    shared = kernel.Finish();
    shared.setup = dispatch.is_setup;
    for (KernelArgument& argument : shared.arguments) {
      argument.buffer = llvm::find(signature.buffers, argument.buffer) - signature.buffers.begin();
    }
    kernels_.push_back(
        {.name = name, .schedule = Describe(dispatch), .shared_bytes = shared.shared_bytes});
  }
  Launch launch = shared;
  for (KernelArgument& argument : launch.arguments)
    argument.buffer = signature.buffers[argument.buffer];
  return launch;
}

absl::StatusOr<Binary> KernelLibrary::Build(StageDump& dump) {
  std::string listing;
  for (const KernelStatistics& kernel : kernels_)
    absl::StrAppend(&listing, kernel.name, ": ", kernel.schedule, "\n");
  GM_RETURN_IF_ERROR(dump.Write("dispatches.txt", listing));
  GM_ASSIGN_OR_RETURN(Binary binary, Lower(*module_, vendor_, dump));
  for (KernelStatistics& kernel : kernels_) {
    kernel.registers = binary.kernels[kernel.name].registers;
    kernel.spill_bytes = binary.kernels[kernel.name].spill_bytes;
    kernel.scalar_spill_bytes = binary.kernels[kernel.name].scalar_spill_bytes;
  }
  return binary;
}

}  // namespace gridmark::codegen
