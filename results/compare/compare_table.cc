#include "results/compare/compare_output.h"
#include "results/compare/internal/wording.h"
#include "support/table.h"

namespace gridmark {

std::string ComparisonTable(const Comparison& comparison, bool all) {
  constexpr auto kRight = Table::Align::kRight;
  Table cases({{"case"},
               {"verdict"},
               {"base", kRight},
               {"new", kRight},
               {"change", kRight},
               {"95% interval", kRight},
               {"why"}});
  bool any = false;
  for (const CaseComparison& result : comparison.cases) {
    if (result.verdict == Verdict::kSame && !result.flaky && !all && comparison.cases.size() > 40)
      continue;
    std::vector<std::string> cells = Figures(result);
    cells.insert(cells.begin(), {result.name, std::string(VerdictName(result.verdict))});
    cells.push_back(Explanation(result));
    cases.AddRow(std::move(cells));
    any = true;
  }
  std::string text = any ? cases.ToString() + "\n" : "";

  Table compilations({{"compilation"}, {"what changed"}});
  any = false;
  for (const CompilationComparison& compilation : comparison.compilations) {
    if (compilation.differences.empty()) continue;
    compilations.AddRow({compilation.name, DescribeDifferences(compilation.differences)});
    any = true;
  }
  if (any) text += compilations.ToString() + "\n";
  for (const std::string& remark : Remarks(comparison)) text += remark + "\n";
  text += Totals(comparison) + "\n";
  for (const std::string& problem : comparison.problems)
    text += "Failed: " + Shorten(problem, 1000) + "\n";
  return text;
}

}  // namespace gridmark
