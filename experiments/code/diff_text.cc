#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "experiments/code/diff_output.h"
#include "results/compare/compare_output.h"
#include "results/markdown.h"
#include "support/file.h"
#include "support/spelling.h"
#include "support/subprocess.h"
#include "support/table.h"
#include "support/units.h"

namespace gridmark {
namespace {

constexpr size_t kMostListedKernels = 40;
constexpr size_t kFirstToTime = 5;
constexpr size_t kMostNameBytes = 70;
constexpr size_t kMostErrorBytes = 300;
constexpr char kNotMeasured[] = "This is read from the code. Nothing was timed.";

// The metrics that have a column, by name and title.
constexpr std::pair<const char*, const char*> kColumns[] = {{"registers", "registers"},
                                                            {"spill_bytes", "spills"},
                                                            {"shared_bytes", "shared"},
                                                            {"occupancy", "warps"},
                                                            {"hot_instructions", "hot loop"}};

// "64 -> 72", or "64" if it stayed.
std::vector<std::string> FigureCells(const KernelDiff& kernel) {
  std::vector<std::string> cells;
  for (const auto& [name, title] : kColumns) {
    const KernelMetric& metric = *FindKernelMetric(name);
    const std::optional<int64_t> before =
        kernel.base != nullptr ? metric.of(*kernel.base) : std::nullopt;
    const std::optional<int64_t> after =
        kernel.next != nullptr ? metric.of(*kernel.next) : std::nullopt;
    cells.push_back(before && after && before != after ? absl::StrCat(*before, " -> ", *after)
                    : before || after                  ? absl::StrCat(after ? *after : *before)
                                                       : "");
  }
  return cells;
}

// Without a C++ function's parameters.
std::string BriefName(const std::string& name) {
  size_t end = name.size();
  for (int depth = 0; name.ends_with(')') && end > 0;) {
    const char last = name[--end];
    depth += (last == ')') - (last == '(');
    if (depth == 0) break;
  }
  return Shorten(name.substr(0, end), kMostNameBytes);
}

std::string PlaceOf(const KernelProfile& kernel) {
  // The folders of a Triton cache are long hashes.
  constexpr size_t kMostFolderBytes = 12;
  if (!kernel.file.empty())
    return kernel.traits.empty() ? kernel.file : Shorten(kernel.file, kMostFolderBytes);
  return kernel.position > 0 ? absl::StrCat("kernel ", kernel.position, " of a step")
                             : kernel.machine.processor;
}

// Tells kernels of one name apart by their parameters, their files or their options.
class KernelNames {
 public:
  explicit KernelNames(const CodeDiff& diff) {
    for (const KernelDiff& one : diff.kernels) {
      const KernelProfile& kernel = one.newest();
      ++counts_[{kernel.group, BriefName(kernel.name)}];
      ++symbols_[{kernel.group, kernel.machine.name}];
    }
  }

  std::string Of(const KernelDiff& diff) const {
    const KernelProfile& kernel = diff.newest();
    std::string name = BriefName(kernel.name);
    std::string group = kernel.group;
    if (symbols_.at({group, kernel.machine.name}) > 1) {
      absl::StrAppend(&name, " [", PlaceOf(kernel), kernel.schedule.empty() ? "" : ", ",
                      kernel.schedule, "]");
    } else if (counts_.at({group, name}) > 1) {
      name = kernel.name;
    } else if (group.starts_with(kernel.name + " ")) {  // A model that is named after its kernel.
      name += std::exchange(group, "").substr(kernel.name.size());
    }
    if (diff.base != nullptr && diff.base->name != kernel.name)
      absl::StrAppend(&name, " (was ", Shorten(diff.base->name, kMostNameBytes), ")");
    return group.empty() ? name : absl::StrCat(group, ": ", name);
  }

 private:
  // By group, and by brief name or by symbol.
  std::map<std::pair<std::string, std::string>, int> counts_;
  std::map<std::pair<std::string, std::string>, int> symbols_;
};

std::string CountsLine(const CodeDiff& diff) {
  std::vector<std::string> parts;
  for (int i = 0; i <= static_cast<int>(CodeAssessment::kSame); ++i) {
    const auto assessment = static_cast<CodeAssessment>(i);
    if (const int count = diff.Count(assessment); count > 0)
      parts.push_back(absl::StrCat(count, " ", AssessmentName(assessment)));
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

std::vector<std::string> TotalCells(const MetricTotal& total) {
  return {total.metric->label,
          absl::StrCat(total.before),
          absl::StrCat(total.after),
          total.before > 0 ? FormatChange(static_cast<double>(total.after) / total.before) : "",
          absl::StrCat(total.rose),
          absl::StrCat(total.fell)};
}

std::string TotalsTitle(const CodeDiff& diff) {
  return absl::StrCat("Totals over the affected kernels (",
                      std::ranges::count_if(diff.kernels, &KernelDiff::IsAffected), ")");
}

std::string CompileTimeLine(const CodeDiff& diff) {
  const std::optional<CompileTimeChange> total = diff.TotalCompileTime();
  if (!total) return "";
  return absl::StrCat("Compile time: ", FormatNanoseconds(total->before_ns), " -> ",
                      FormatNanoseconds(total->after_ns), " (",
                      FormatChange(total->after_ns / total->before_ns), ")",
                      total->cached ? ", in part as cached" : "", ".\n");
}

std::vector<const KernelDiff*> FirstToTime(const CodeDiff& diff) {
  std::vector<const KernelDiff*> first;
  for (const KernelDiff& kernel : diff.kernels) {
    if (kernel.rank > 0 && kernel.rank <= static_cast<int>(kFirstToTime)) first.push_back(&kernel);
  }
  std::ranges::sort(first, {}, &KernelDiff::rank);
  return first;
}

const char* FailureText(const CompileFailure& failure) {
  return failure.IsNew()     ? "no longer compiles"
         : failure.new_error ? "compiles on neither side"
                             : "did not compile on the base side";
}

// A compiler's diagnostic often has its cause after the first line.
std::string ErrorOf(const CompileFailure& failure) {
  std::string error = failure.new_error ? *failure.new_error : *failure.base_error;
  std::ranges::replace_if(error, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&error);
  return Shorten(error, kMostErrorBytes);
}

std::string MarkdownRow(const std::vector<std::string>& cells) {
  return absl::StrCat("| ", absl::StrJoin(cells, " | "), " |\n");
}

}  // namespace

std::string ReasonsText(const std::vector<CodeReason>& reasons) {
  return absl::StrJoin(
      reasons, "; ", [](std::string* text, const CodeReason& reason) { *text += reason.summary; });
}

std::string MixText(const InstructionMix& mix) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < kInstructionClasses; ++i) {
    if (mix.counts[i] == 0) continue;
    const auto kind = static_cast<InstructionClass>(i);
    std::vector<std::string> widths;
    for (const auto& [access, count] : mix.widths) {
      if (access.first == kind && access.second > 0)
        widths.push_back(absl::StrCat(count == mix.counts[i] ? "" : absl::StrCat(count, " of "),
                                      8 * access.second, " bits"));
    }
    parts.push_back(absl::StrCat(mix.counts[i], " ", ClassName(kind),
                                 widths.empty() ? "" : " (" + absl::StrJoin(widths, ", ") + ")"));
  }
  return absl::StrJoin(parts, ", ");
}

std::string DiffTable(const CodeDiff& diff, const std::vector<std::string>& problems, bool all) {
  constexpr Table::Align kRight = Table::Align::kRight;
  const KernelNames names(diff);
  std::vector<Table::Column> columns = {{"assessment"}, {"kernel"}};
  for (const auto& [name, title] : kColumns) columns.push_back({title, kRight});
  columns.push_back({"why"});
  Table kernels(columns);
  size_t wanted = 0;
  for (const KernelDiff& kernel : diff.kernels) {
    if (!all && (kernel.assessment == CodeAssessment::kSame || wanted++ >= kMostListedKernels))
      continue;
    std::vector<std::string> cells = {std::string(AssessmentName(kernel.assessment)),
                                      names.Of(kernel)};
    std::ranges::move(FigureCells(kernel), std::back_inserter(cells));
    cells.push_back(ReasonsText(kernel.reasons));
    kernels.AddRow(std::move(cells));
  }
  std::string text = all || wanted > 0 ? kernels.ToString() : "";
  if (wanted > kMostListedKernels)
    absl::StrAppend(&text, "And ", wanted - kMostListedKernels, " more, which --all lists.\n");
  const auto add_part = [&](const std::string& part) {
    absl::StrAppend(&text, text.empty() ? "" : "\n", part);
  };

  if (const std::vector<MetricTotal> totals = diff.Totals(); !totals.empty()) {
    Table table({{TotalsTitle(diff)},
                 {"base", kRight},
                 {"new", kRight},
                 {"change", kRight},
                 {"rose in", kRight},
                 {"fell in", kRight}});
    for (const MetricTotal& total : totals) table.AddRow(TotalCells(total));
    add_part(table.ToString());
  }
  if (const std::vector<const KernelDiff*> first = FirstToTime(diff); !first.empty()) {
    Table table({{"", kRight}, {"Time these first"}});
    for (const KernelDiff* kernel : first) {
      table.AddRow({absl::StrCat(kernel->rank, "."), names.Of(*kernel)});
      if (!kernel->code_changed || !kernel->base->listing || !kernel->next->listing) continue;
      const auto add_loop = [&](const char* side, const HotLoop& loop) {
        table.AddRow(
            {"", absl::StrCat("  ", side, loop.is_loop ? " loop: " : ": ", MixText(loop.mix))});
      };
      add_loop("base", kernel->base->hot_loop);
      add_loop("new", kernel->next->hot_loop);
    }
    add_part(table.ToString());
  }
  if (!diff.failures.empty()) {
    Table table({{"generation"}, {"state"}, {"error"}});
    for (const CompileFailure& failure : diff.failures)
      table.AddRow({failure.name, FailureText(failure), ErrorOf(failure)});
    add_part(table.ToString());
  }
  add_part(
      absl::StrCat(CompileTimeLine(diff), "Kernels: ", CountsLine(diff), ". ", kNotMeasured, "\n"));
  if (!problems.empty()) absl::StrAppend(&text, "Failed: ", absl::StrJoin(problems, "; "), ".\n");
  return text;
}

std::string DiffMarkdown(const CodeDiff& diff, const std::vector<std::string>& problems) {
  const KernelNames names(diff);
  std::string text = absl::StrCat("## Gridmark diff: ", CountsLine(diff), "\n\n", kNotMeasured,
                                  "\n", CompileTimeLine(diff));
  if (!problems.empty())
    absl::StrAppend(&text, "\n**Failed:** ", absl::StrJoin(problems, "; "), ".\n");
  for (const std::string& warning : absl::MakeConstSpan(diff.warnings).subspan(0, kFirstToTime))
    absl::StrAppend(&text, "\nWarning: ", MarkdownCode(warning, /*in_table=*/false), "\n");
  if (const std::vector<MetricTotal> totals = diff.Totals(); !totals.empty()) {
    absl::StrAppend(&text, "\n| ", TotalsTitle(diff),
                    " | Base | New | Change | Rose in | Fell in |\n|---|--:|--:|--:|--:|--:|\n");
    for (const MetricTotal& total : totals) text += MarkdownRow(TotalCells(total));
  }
  if (const std::vector<const KernelDiff*> first = FirstToTime(diff); !first.empty()) {
    text += "\n### Time these first\n\n";
    for (const KernelDiff* kernel : first)
      absl::StrAppend(&text, kernel->rank, ". ",
                      MarkdownCode(names.Of(*kernel), /*in_table=*/false), "\n");
  }
  MarkdownSection failures = {.title = "Compile failures",
                              .header = "| Generation | State | Error |\n|---|---|---|\n"};
  for (const CompileFailure& failure : diff.failures)
    failures.rows.push_back(MarkdownRow(
        {MarkdownCode(failure.name), FailureText(failure), MarkdownCode(ErrorOf(failure))}));
  AppendSection(failures, kMaxMarkdownBytes / 3, text);
  for (int i = 0; i < static_cast<int>(CodeAssessment::kSame); ++i) {
    const auto assessment = static_cast<CodeAssessment>(i);
    MarkdownSection section = {.title = std::string(AssessmentName(assessment)),
                               .folded = assessment != CodeAssessment::kWorse,
                               .header =
                                   "| Kernel | Registers | Spilled bytes | Shared bytes | Warps | "
                                   "Hot loop | Why |\n|---|--:|--:|--:|--:|--:|---|\n"};
    section.title[0] = absl::ascii_toupper(section.title[0]);
    for (const KernelDiff& kernel : diff.kernels) {
      if (kernel.assessment != assessment) continue;
      std::vector<std::string> cells = {MarkdownCode(names.Of(kernel))};
      std::ranges::move(FigureCells(kernel), std::back_inserter(cells));
      // Only a schedule is in the words of the user's compiler.
      cells.push_back(
          absl::StrJoin(kernel.reasons, "; ", [](std::string* why, const CodeReason& reason) {
            *why += reason.kind == "schedule" ? MarkdownCode(reason.summary) : reason.summary;
          }));
      section.rows.push_back(MarkdownRow(cells));
    }
    AppendSection(section, kMaxMarkdownBytes, text);
  }
  return text;
}

absl::StatusOr<std::string> AssemblyDiff(const KernelDiff& kernel) {
  const std::array sides = {kernel.base.get(), kernel.next.get()};
  if (std::ranges::any_of(sides,
                          [](const KernelProfile* one) { return one != nullptr && !one->listing; }))
    return "";
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  std::vector<std::string> command = {"diff", "-U2"};
  for (const int side : {0, 1}) {
    const char* name = side == 0 ? "base" : "new";
    const KernelProfile& own = sides[side] != nullptr ? *sides[side] : kernel.newest();
    std::string lines;
    if (sides[side] != nullptr) lines = absl::StrJoin(AssemblyLines(*own.listing), "\n") + "\n";
    GM_RETURN_IF_ERROR(WriteFileAtomically(scratch.path() / name, lines));
    command.insert(command.end(), {"--label",
                                   absl::StrCat(name, " ", own.group, own.group.empty() ? "" : ": ",
                                                own.machine.name),
                                   scratch.path() / name});
  }
  GM_ASSIGN_OR_RETURN(const ProcessResult result, RunProcess(command));
  return result.out;
}

}  // namespace gridmark
