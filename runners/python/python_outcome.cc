#include "runners/python/python_outcome.h"

#include "definitions/json_fields.h"

namespace gridmark {

template <typename F>
static void Fields(F& f, PythonOutcome& v) {
  f.Optional("wrong", v.wrong);
  f.Optional("check", v.check);
  f.Optional("error_norms", v.error_norms);
  f.Optional("flops", v.flops);
  f.Optional("bytes", v.bytes);
  f.Optional("precision", v.precision);
}
GM_DEFINE_JSON(PythonOutcome)

void PythonOutcome::AddTo(Record& record) const {
  record.check = check;
  record.error_norms = error_norms;
  record.verified = wrong.empty() && check && check->unchecked.empty();
  if (wrong.empty()) return;
  record.status = RecordStatus::kWrongResult;
  record.error = wrong;
}

template <typename F>
static void Fields(F& f, PythonTimer& v) {
  f("driver", v.driver);
  f("method", v.method);
  f.Optional("warning", v.warning);
}
GM_DEFINE_JSON(PythonTimer)

}  // namespace gridmark
