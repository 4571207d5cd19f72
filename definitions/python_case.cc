#include "definitions/python_case.h"

#include "definitions/json_fields.h"

namespace gridmark {

template <typename F>
static void Fields(F& f, PythonModel& v) {
  f("params", v.params);
  f("options", v.options);
  f("files", v.files);
  f.Optional("problem", v.problem);
  f.Optional("solution", v.solution);
}
GM_DEFINE_JSON(PythonModel)

const ModelFile* PythonFileOf(const Model& model) {
  const auto* file = std::get_if<ModelFile>(&model.source);
  return file != nullptr && !file->python.empty() ? file : nullptr;
}

template <typename F>
static void Fields(F& f, PythonProgram& v) {
  f("model", v.model);
  f("file", v.file);
  f.Optional("function", v.function);
  f.Optional("origin", v.origin);
  f.Optional("environment", v.environment);
  f.Optional("flags", v.flags);
  f.Optional("variables", v.variables);
  f("family", v.family);
}
GM_DEFINE_JSON(PythonProgram)

}  // namespace gridmark
