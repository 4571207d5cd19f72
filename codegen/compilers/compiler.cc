#include "codegen/compilers/compiler.h"

#include "codegen/compilers/builtin_compiler.h"
#include "codegen/compilers/external/external_compiler.h"
#include "codegen/compilers/python_compiler.h"

namespace gridmark {

bool IsPlainBuiltin(const CompileConfig& config) {
  const CompilerSpec& spec = config.compiler_spec;
  return config.compiler == kBuiltinCompilerName && spec.llc.empty() && spec.ptxas.empty() &&
         spec.env.empty();
}

std::unique_ptr<Compiler> CreateCompiler(const CompileConfig& config, double query_timeout_s) {
  if (IsPlainBuiltin(config)) return CreateBuiltinCompiler();
  const CompilerSpec& spec = config.compiler_spec;
  if (spec.kind == CompilerKind::kPython) return CreatePythonCompiler(spec, query_timeout_s);
  return spec.kind == CompilerKind::kBuiltin ? CreateExtendedCompiler(spec)
                                             : CreateExternalCompiler(spec, query_timeout_s);
}

}  // namespace gridmark
