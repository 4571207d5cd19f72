#include "codegen/lower/machine_code.h"

#include <mutex>

#include "codegen/internal/types.h"
#include "codegen/lower/llc.h"
#include "codegen/lower/pass_plugins.h"
#include "codegen/lower/stage_relay.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace gridmark::codegen {
namespace {

void InitializeTargets() {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
}

absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine, bool vectorize,
                      const std::string& extra_passes, bool only_extra = false) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = vectorize;
  tuning.LoopInterleaving = vectorize;
  tuning.SLPVectorization = false;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  // Kernels call nothing, so IPSCCP finds no more than SCCP does later. But it follows each field
  // of wgmma's structs, which took half of the optimiser's time on a model.
  llvm::PassInstrumentationCallbacks instruments;
  bool is_default = true;
  instruments.registerShouldRunOptionalPassCallback(
      [&](llvm::StringRef pass, const llvm::Any&) { return !is_default || pass != "IPSCCPPass"; });
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, &instruments);
  if (!extra_passes.empty()) RegisterLlvmPlugins(builder);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  if (!only_extra)
    builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
  if (extra_passes.empty()) return absl::OkStatus();
  is_default = false;
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, extra_passes)) {
    return BadInput("passes.", kLlvmStage, ": ", llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Emit(llvm::Module& module, llvm::TargetMachine& machine,
                                 CodeForm form) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  const auto type = form == CodeForm::kObject ? llvm::CodeGenFileType::ObjectFile
                                              : llvm::CodeGenFileType::AssemblyFile;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type)) {
    return absl::InternalError("LLVM cannot emit code for this target");
  }
  passes.run(module);
  return std::string(code);
}

absl::StatusOr<std::string> EmitWithLlc(const llvm::Module& module, const Hardware& hardware,
                                        const StageDump& dump) {
  TargetSpec row = *FindTarget(hardware.target);
  row.llvm_features = hardware.features;  // A device may have another number of lanes.
  return RunLlc(dump.tools().llc, Spell(module), IrOrigin::kOwnRelease, row, std::nullopt,
                dump.relay());
}

// What CompileLlvm does, as the steps of a relay.
absl::StatusOr<std::string> CompileInSteps(llvm::Module& given, llvm::TargetMachine& machine,
                                           const Hardware& hardware, CodeForm form,
                                           const StageDump& dump) {
  StageRelay& relay = *dump.relay();
  llvm::Module* module = &given;
  std::unique_ptr<llvm::Module> other;
  const auto print = [&] {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module->print(stream, nullptr, /*ShouldPreserveUseListOrder=*/true);
    return text;
  };
  const auto end = [&](RelayStep step) -> absl::Status {
    GM_ASSIGN_OR_RETURN(const std::optional<std::string> text, relay.End(std::move(step), print));
    if (!text) return absl::OkStatus();
    llvm::SMDiagnostic error;
    other = llvm::parseAssemblyString(*text, error, given.getContext());
    module = other.get();
    return other ? absl::OkStatus() : BadInput(error.getMessage().str());
  };
  GM_RETURN_IF_ERROR(
      end({.name = "the translation to LLVM IR", .stage = kStageMlir, .format = kLlvmFormat}));
  if (!relay.SkipsNext()) GM_RETURN_IF_ERROR(Optimize(*module, machine, hardware.IsCpu(), ""));
  GM_RETURN_IF_ERROR(end(OptimizerStep(OwnLlvmRelease(), /*takes_limit=*/false)));
  for (const std::string& pass : SplitPassPipeline(dump.ExtraPasses(kLlvmStage))) {
    if (!relay.SkipsNext())
      GM_RETURN_IF_ERROR(Optimize(*module, machine, hardware.IsCpu(), pass, /*only_extra=*/true));
    GM_RETURN_IF_ERROR(end({.name = NameOfPass(pass),
                            .stage = kStageLlvm,
                            .part = absl::StrCat("passes.", kLlvmStage)}));
  }
  if (!dump.tools().llc.empty() && !hardware.IsCpu()) return EmitWithLlc(*module, hardware, dump);
  return relay.Run(
      BackEndStep(OwnLlvmRelease(), /*takes_limit=*/false, form == CodeForm::kAssembly),
      [&] { return Emit(*module, machine, form); });
}

}  // namespace

absl::StatusOr<std::string> CompileLlvm(llvm::Module& module, const std::string& triple,
                                        const Hardware& hardware, CodeForm form, StageDump& dump) {
  static std::once_flag once;
  std::call_once(once, InitializeTargets);
  module.setTargetTriple(llvm::Triple(triple));
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(module.getTargetTriple(), error);
  if (target == nullptr) return absl::InternalError(error);
  const std::unique_ptr<llvm::TargetMachine> machine(target->createTargetMachine(
      module.getTargetTriple(), hardware.processor, hardware.features, {}, llvm::Reloc::PIC_));
  module.setDataLayout(machine->createDataLayout());
  if (dump.relay() != nullptr) return CompileInSteps(module, *machine, hardware, form, dump);

  GM_RETURN_IF_ERROR(Optimize(module, *machine, hardware.IsCpu(), dump.ExtraPasses(kLlvmStage)));
  if (dump.enabled()) GM_RETURN_IF_ERROR(dump.Write("optimized.ll", Spell(module)));
  if (!dump.tools().llc.empty() && !hardware.IsCpu()) return EmitWithLlc(module, hardware, dump);
  if (dump.enabled() && form == CodeForm::kObject) {
    GM_ASSIGN_OR_RETURN(const std::string assembly,
                        Emit(*llvm::CloneModule(module), *machine, CodeForm::kAssembly));
    GM_RETURN_IF_ERROR(dump.Write("kernels.s", assembly));
  }
  return Emit(module, *machine, form);
}

}  // namespace gridmark::codegen
