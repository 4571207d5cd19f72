#include "runners/check/against_base.h"

#include "runners/check/check_case.h"

namespace gridmark {

absl::StatusOr<CheckResult> CheckAgainstBase(LoadedCase& base, const Record& base_record,
                                             const Candidate& candidate, Record& record) {
  // An output that does not repeat, or that says nothing, cannot judge another.
  if (const std::string& why = base_record.check->unchecked; !why.empty() && why != kHasNoReference)
    return CheckResult::Unchecked("in the base build, " + why);
  CheckFigures figures;
  GM_ASSIGN_OR_RETURN(const CheckResult result, base.RunAndCheckOther(candidate, figures));
  record.check->reference = "base";
  DescribeCheck(figures, record);
  return result.In("against the base build, ");
}

}  // namespace gridmark
