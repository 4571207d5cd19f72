#include "codegen/compilers/build_program.h"

#include "codegen/compilers/describe_work.h"
#include "codegen/compilers/front_end.h"
#include "codegen/compilers/lost_products.h"
#include "codegen/graph/print_graph.h"
#include "codegen/graph/sources.h"
#include "codegen/internal/context.h"
#include "codegen/lower/assign_memory.h"
#include "codegen/lower/kernel_build.h"
#include "codegen/lower/stage_relay.h"
#include "codegen/plan/plan_program.h"
#include "codegen/plan/print_plan.h"
#include "codegen/plan/unused_options.h"
#include "codegen/reference/build_reference.h"
#include "codegen/reference/isolate_group.h"
#include "support/file.h"
#include "support/stopwatch.h"

namespace gridmark::codegen {
namespace {

namespace fs = std::filesystem;

// About how long a reference may run before it computes only a sample. A model has many dispatches
// that are checked alone, so each gets little.
constexpr double kKernelReferenceSeconds = 0.5;
constexpr double kModelReferenceSeconds = 2;
constexpr double kDispatchReferenceSeconds = 0.05;

class ProgramBuilder {
 public:
  ProgramBuilder(const GenerationConfig& generation, const Vendor& vendor, fs::path dump_dir)
      : model_(*generation.model),
        config_(*generation.compile),
        vendor_(vendor),
        dump_dir_(std::move(dump_dir)),
        references_(*context_, vendor),
        arithmetic_{UsesTf32(vendor.hardware(), config_.options), config_.options.precision} {}

  absl::StatusOr<Compilation> Build() && {
    const StagePasses& extra_passes = config_.compiler_spec.passes;
    const FrontEndOptions options = {config_.options.precision};
    GM_ASSIGN_OR_RETURN(const std::unique_ptr<StageRelay> relay, StageRelay::Take());
    StageDump dump(dump_dir_, extra_passes,
                   {config_.compiler_spec.llc, config_.compiler_spec.ptxas}, relay.get());
    // In a folder of their own, since scripts know the other files by their numbers.
    StageDump graph_dump = DumpInto("graph");
    const auto dump_graph = [&](absl::string_view step, const Graph& graph) {
      if (!graph_dump.enabled()) return absl::OkStatus();
      return graph_dump.Write(absl::StrCat(step, ".txt"), PrintGraph(graph));
    };
    GM_ASSIGN_OR_RETURN(LoweredModel model,
                        LowerToGraph(*context_, model_, {options.precision, dump_graph}, dump));
    GM_ASSIGN_OR_RETURN(ProgramPlan planned, PlanAndLog(model.simplified));
    if (graph_dump.enabled())
      GM_RETURN_IF_ERROR(graph_dump.Write("plan.txt", PrintPlan(model.simplified, planned)));
    llvm::append_range(program_.warnings,
                       WarnOfUnusedOptions(model.simplified, vendor_.hardware(), config_, planned));
    if (!config_.only_dispatch.empty()) Isolate(model, planned);
    KernelLibrary kernels(*context_, vendor_);
    const std::vector<Launch> launches = kernels.Add(model.simplified, planned.plan);
    const bool is_untouched = extra_passes.empty() && relay == nullptr;
    const bool is_whole = IsWholeModel(model.simplified);
    // A model's references take nearly as long as its kernels, so they are built side by side.
    GM_ASSIGN_OR_RETURN(KernelBuild build,
                        KernelBuild::Start(kernels, dump, stopwatch_, is_whole && is_untouched));
    program_.executable =
        AssignMemory(planned.plan.buffers, WithSources(launches, model.simplified, planned));
    if (is_whole) IsolateDispatches(model.simplified, planned, launches);
    if (is_untouched || !config_.only_dispatch.empty()) {
      AddProductWarnings(model, model);
      GM_RETURN_IF_ERROR(AddReferenceAndWork(model));
    } else {
      GM_RETURN_IF_ERROR(AddUntouchedReference(model, options));
    }

    GM_ASSIGN_OR_RETURN(BuiltKernels built, std::move(build).Finish());
    result_.statistics = std::move(built.statistics);
    Publish(std::move(built.binary), *model.plain.facts, "",
            [](Program& program) { return &program.executable; });
    return std::move(result_);
  }

  absl::StatusOr<Compilation> BuildReferenceOnly() && {
    if (config_.options.precision)
      return BadInput("only the built-in compiler has options.precision");
    // Another compiler may sum in any type that the IR names. This one never sums in less than f32.
    arithmetic_.narrowest_sum = ElementType::kBF16;
    StageDump no_dump({});
    GM_ASSIGN_OR_RETURN(const LoweredModel model, LowerToGraph(*context_, model_, {}, no_dump));
    program_.executable = AssignMemory(model.plain.buffers, {});
    GM_RETURN_IF_ERROR(AddReferenceAndWork(model));
    return std::move(result_);
  }

 private:
  StageDump DumpInto(const char* folder) const {
    return StageDump(dump_dir_.empty() ? fs::path() : dump_dir_ / folder);
  }

  // The log is written also if no schedule fits, since it then says why.
  absl::StatusOr<ProgramPlan> PlanAndLog(const Graph& graph) const {
    ScheduleLog log(/*enabled=*/!dump_dir_.empty());
    absl::StatusOr<ProgramPlan> planned = PlanProgram(graph, vendor_.hardware(), config_, &log);
    if (!log.text().empty())
      GM_RETURN_IF_ERROR(WriteFileAtomically(dump_dir_ / "schedules.txt", log.text()));
    return planned;
  }

  void AddProductWarnings(const LoweredModel& compiled, const LoweredModel& untouched) {
    llvm::append_range(program_.warnings,
                       WarnOfLostProducts(compiled.simplified, untouched.simplified,
                                          vendor_.hardware(), config_.options));
  }

  std::vector<Launch> WithSources(std::vector<Launch> launches, const Graph& graph,
                                  const ProgramPlan& planned) const {
    // Isolating a dispatch renumbers its nodes.
    if (!config_.only_dispatch.empty()) return launches;
    for (auto [launch, dispatch] : llvm::zip_equal(launches, planned.plan.dispatches))
      launch.sources = SourcesOf(graph, planned.groups[dispatch.group].nodes);
    return launches;
  }

  // Reduces the model and its plan to the one dispatch that is being tuned.
  void Isolate(LoweredModel& model, ProgramPlan& planned) const {
    const auto found = llvm::find_if(planned.tunables, [&](const auto& entry) {
      return entry.second.key() == config_.only_dispatch;
    });
    if (found == planned.tunables.end()) return;
    const int group = found->first;
    model.plain = model.simplified =
        IsolateGroup(model.simplified, planned.plan.buffers, planned.groups[group]);
    planned.plan.buffers = model.plain.buffers;
    std::erase_if(planned.plan.dispatches,
                  [&](const Dispatch& dispatch) { return dispatch.group != group; });
  }

  Reference MakeReference(const Graph& graph, double seconds) {
    return BuildReference(graph, arithmetic_, vendor_.hardware(), seconds, references_);
  }

  // Plain loops are left out: they are the reference's own code.
  void IsolateDispatches(const Graph& graph, const ProgramPlan& planned,
                         const std::vector<Launch>& launches) {
    std::map<int, std::vector<Launch>> by_group;
    for (auto [dispatch, launch] : llvm::zip_equal(planned.plan.dispatches, launches)) {
      if (!std::holds_alternative<LoopNestDispatch>(dispatch.work))
        by_group[dispatch.group].push_back(launch);
    }
    std::set<std::string> seen;
    for (const auto& [group, own] : by_group) {
      const auto names = llvm::map_range(own, [](const Launch& launch) { return launch.kernel; });
      if (!seen.insert(llvm::join(names, " ")).second) continue;
      const Graph alone = IsolateGroup(graph, planned.plan.buffers, planned.groups[group]);
      program_.dispatches.push_back({.executable = AssignMemory(alone.buffers, own),
                                     .reference = MakeReference(alone, kDispatchReferenceSeconds)});
    }
  }

  // Adds a binary and the constants to the files, and names them in the executables that `pick`
  // gives.
  void Publish(Binary binary, const GraphFacts& facts, const std::string& folder,
               function_ref<Executable*(Program&)> pick) {
    const std::string path = absl::StrCat(folder, "kernels", binary.extension);
    const std::string ptx = binary.ptx.empty() ? "" : folder + "kernels.ptx";
    result_.files[path] = std::move(binary.bytes);
    if (!ptx.empty()) result_.files[ptx] = std::move(binary.ptx);
    const auto name_files = [&](Program& program) {
      Executable& executable = *pick(program);
      executable.binary = path;
      executable.ptx = ptx;
      for (const Buffer& buffer : executable.buffers) {
        if (facts.constants.contains(buffer.file))
          result_.files.try_emplace(buffer.file, facts.constants.at(buffer.file));
      }
    };
    name_files(program_);
    llvm::for_each(program_.dispatches, name_files);
  }

  // The passes under test must not touch the reference, which then also decides the inputs.
  absl::Status AddUntouchedReference(const LoweredModel& compiled, const FrontEndOptions& options) {
    StageDump no_dump({});
    GM_ASSIGN_OR_RETURN(const LoweredModel untouched,
                        LowerToGraph(*context_, model_, options, no_dump));
    for (auto [own, theirs] : llvm::zip(program_.executable.buffers, untouched.plain.buffers)) {
      if (IsSeeded(own)) std::tie(own.min, own.max) = std::tie(theirs.min, theirs.max);
    }
    AddProductWarnings(compiled, untouched);
    return AddReferenceAndWork(untouched);
  }

  absl::Status AddReferenceAndWork(const LoweredModel& model) {
    program_.reference =
        MakeReference(model.plain, IsWholeModel(model.simplified) ? kModelReferenceSeconds
                                                                  : kKernelReferenceSeconds);
    StageDump dump = DumpInto("reference");
    GM_ASSIGN_OR_RETURN(Binary binary, references_.Build(dump));
    Publish(std::move(binary), *model.plain.facts, "reference/",
            [](Program& program) { return &program.reference.executable; });

    const ModelWork work = MeasureWork(model_, model.simplified, arithmetic_);
    program_.flops = work.flops;
    program_.bytes = work.bytes;
    program_.notes = model.notes;
    const std::vector<Buffer>& buffers = program_.executable.buffers;
    for (const Buffer& buffer : buffers) {
      if (!buffer.copy_of) continue;
      program_.bytes -= buffer.ByteSize();
      program_.notes.push_back(absl::StrCat(buffer.name, " is ", buffers[*buffer.copy_of].name,
                                            " updated in place, so no copy of it is timed"));
    }
    program_.precision = work.precision;
    program_.baseline = FindBaseline(model.simplified, arithmetic_);
    const auto* shape = std::get_if<MatmulShape>(&model_.source);
    if (shape != nullptr && shape->bias_gelu && shape->batch == 1 && !arithmetic_.precision) {
      program_.baseline = {*shape,    arithmetic_.tf32 ? Math::kTf32 : Math::kExact,
                           /*a=*/0,   /*b=*/1,
                           /*c=*/3,   std::nullopt,
                           /*bias=*/2};
    }
    program_.repeat_count = config_.options.repeat_count;
    if (vendor_.hardware().IsCpu()) program_.cpu_level = std::string(vendor_.hardware().processor);
    return absl::OkStatus();
  }

  const Stopwatch stopwatch_;
  const Model& model_;
  const CompileConfig& config_;
  const Vendor& vendor_;
  const fs::path dump_dir_;
  const std::unique_ptr<mlir::MLIRContext> context_ = CreateContext();
  KernelLibrary references_;
  Arithmetic arithmetic_;
  Compilation result_;
  Program& program_ = result_.program;
};

}  // namespace

absl::StatusOr<Compilation> BuildProgram(const GenerationConfig& generation, const Vendor& vendor,
                                         const fs::path& dump_dir) {
  return ProgramBuilder(generation, vendor, dump_dir).Build();
}

absl::StatusOr<Compilation> BuildReferenceOnly(const GenerationConfig& generation,
                                               const Vendor& vendor, const fs::path& dump_dir) {
  return ProgramBuilder(generation, vendor, dump_dir).BuildReferenceOnly();
}

absl::StatusOr<std::vector<Tunable>> FindTunables(const GenerationConfig& generation,
                                                  const Hardware& hardware) {
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  const CompileConfig& config = *generation.compile;
  StageDump no_dump({}, config.compiler_spec.passes);
  GM_ASSIGN_OR_RETURN(const LoweredModel model, LowerToGraph(*context, *generation.model,
                                                             {config.options.precision}, no_dump));
  GM_ASSIGN_OR_RETURN(ProgramPlan planned, PlanProgram(model.simplified, hardware, config));
  std::set<std::string> seen;
  std::vector<Tunable> tunables;
  for (auto& [group, tunable] : planned.tunables) {
    if (seen.insert(tunable.key()).second) tunables.push_back(std::move(tunable));
  }
  return tunables;
}

}  // namespace gridmark::codegen
