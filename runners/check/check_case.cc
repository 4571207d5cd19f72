#include "runners/check/check_case.h"

#include <cmath>

#include "runners/bundle/given_values.h"
#include "runners/check/against_base.h"

namespace gridmark {
namespace {

// JSON has no infinity, and an error where none is allowed uses that much.
double Finite(double share) { return std::min(share, 1e30); }

absl::Status Save(const CheckContext& context, const std::map<int, DeviceAddress>& addresses,
                  absl::string_view suffix) {
  const std::vector<Buffer>& buffers = context.subject.generation->program->executable.buffers;
  std::vector<std::pair<int, DeviceAddress>> saved;
  for (const auto& [index, address] : addresses) {
    if (IsInterface(buffers[index])) saved.emplace_back(index, address);
  }
  const std::filesystem::path folder = context.settings.save_outputs;
  const BundleRun& run = *context.subject.run;
  return WriteNpz(folder / absl::StrCat(FileStemOf(run.name, run.id), suffix), std::ssize(saved),
                  [&](int i) -> absl::StatusOr<NumpyArray> {
                    const auto [index, address] = saved[i];
                    GM_ASSIGN_OR_RETURN(
                        std::string bytes,
                        DownloadBytes(context.driver, address, buffers[index].ByteSize()));
                    return ToNumpy(buffers[index], std::move(bytes));
                  });
}

absl::Status SaveIfAsked(const CheckContext& context, const LoadedCase& loaded,
                         const Candidate& program) {
  if (context.settings.save_outputs.empty()) return absl::OkStatus();
  context.enter("saving the outputs");
  GM_RETURN_IF_ERROR(Save(context, loaded.inputs(), ".inputs.npz"));
  return Save(context, program.outputs, ".outputs.npz");
}

// One that cannot be checked on some extreme inputs is none the worse for it.
absl::StatusOr<CheckResult> CheckStresses(const Reference& reference, LoadedCase& loaded,
                                          const Candidate& program, CheckSummary& summary) {
  for (size_t i = 0; i < reference.stresses.size(); ++i) {
    CheckFigures figures;
    GM_ASSIGN_OR_RETURN(const CheckResult result, loaded.RunAndCheckStressed(program, i, figures));
    if (result.kind == CheckResult::Kind::kUnchecked) continue;
    ++summary.stresses;
    summary.used = std::max(summary.used, Finite(figures.used));
    if (result.IsWrong()) return result.In("with " + reference.stresses[i].name + ", ");
  }
  return CheckResult();
}

}  // namespace

void DescribeCheck(const CheckFigures& figures, Record& record) {
  if (figures.elements > 0) record.error_norms = figures.Norms();
  record.check->tolerance = Finite(figures.tolerance);
  record.check->used = std::max(record.check->used, Finite(figures.used));
  record.check->noisy_runs = figures.noisy_runs;
}

absl::StatusOr<CheckResult> CheckDispatches(const CheckContext& context, DispatchFigures& figures) {
  for (const Program& dispatch : context.subject.generation->program->dispatches) {
    const std::string name =
        "the dispatch " + dispatch.executable.launches.back().kernel + " alone";
    context.enter("checking " + name);
    LoadedCase loaded(context.driver, context.pool, dispatch, context.subject.GenerationFolder(),
                      /*guarded=*/!context.settings.in_process);
    GM_ASSIGN_OR_RETURN(CheckResult result,
                        loaded.RunReference(context.settings.seed, context.sample_seed));
    if (result.IsWrong()) return result.In("in the reference of " + name + ", ");
    GM_ASSIGN_OR_RETURN(const Candidate candidate, loaded.LoadProgram());
    CheckFigures own;
    GM_ASSIGN_OR_RETURN(result, loaded.RunAndCheck(candidate, own));
    if (result.IsRight()) {
      ++figures.checked;
      CheckSummary summary{.used = own.used};
      GM_ASSIGN_OR_RETURN(result, CheckStresses(dispatch.reference, loaded, candidate, summary));
      figures.used = std::max(figures.used, summary.used);
    }
    if (result.IsWrong()) return result.In("in " + name + ", ");
  }
  return CheckResult();
}

absl::StatusOr<CheckResult> CheckProgram(const CheckContext& context, LoadedCase& loaded,
                                         const Candidate& program, Record& record) {
  CheckSummary& summary = record.check.emplace();
  const Reference& reference = context.subject.generation->program->reference;
  if (std::ranges::any_of(reference.checks,
                          [](const auto& c) { return c.sampled_dim.has_value(); })) {
    summary.sample_seed = context.sample_seed;
  }

  if (reference.kind != ReferenceKind::kOwn)
    summary.reference = reference.kind == ReferenceKind::kNone ? "none" : "declared";

  GM_ASSIGN_OR_RETURN(const GivenValues given, ReadGivenValues(context.subject, context.settings));
  const bool has_given = !given.inputs.empty() || !given.expected.empty();
  CheckResult on_given = CheckResult::Unchecked("");
  CheckFigures given_figures;
  if (has_given) {
    context.enter("checking the given inputs");
    GM_RETURN_IF_ERROR(loaded.SetInputs(given.inputs));
    GM_ASSIGN_OR_RETURN(on_given,
                        loaded.RunAndCheckAgainst(program, given.expected, given_figures));
    GM_RETURN_IF_ERROR(SaveIfAsked(context, loaded, program));
    GM_RETURN_IF_ERROR(loaded.RestoreRandomInputs());
    summary.expected = !given.expected.empty();
    DescribeCheck(given_figures, record);
    if (on_given.IsWrong()) {
      return on_given.In(summary.expected ? "against the expected outputs, "
                                          : "on the given inputs, ");
    }
  }

  context.enter("checking");
  CheckFigures figures;
  GM_ASSIGN_OR_RETURN(CheckResult result, loaded.RunAndCheck(program, figures));
  if (!has_given) GM_RETURN_IF_ERROR(SaveIfAsked(context, loaded, program));
  // The user's inputs may show what random ones cannot.
  if (result.kind == CheckResult::Kind::kUnchecked && on_given.IsRight()) {
    result = on_given;
  } else {
    DescribeCheck(figures, record);
  }
  if (result.IsWrong()) return result;
  if (summary.expected && !on_given.IsRight() && given_figures.max_error > 0) {
    result = on_given.In("against the expected outputs, ");
  }

  if (reference.kind == ReferenceKind::kNone && !summary.expected) {
    // Its distance from itself says nothing.
    record.error_norms.reset();
    summary.tolerance = summary.used = 0;
    return result.IsRight() ? CheckResult::Unchecked(kHasNoReference) : result;
  }

  context.enter("checking extreme inputs");
  GM_ASSIGN_OR_RETURN(CheckResult stressed, CheckStresses(reference, loaded, program, summary));
  return stressed.IsWrong() ? stressed : result;
}

}  // namespace gridmark
