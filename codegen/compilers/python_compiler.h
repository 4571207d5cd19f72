// The compiler of Python functions and problem folders. It only gathers their files: what they
// launch is compiled by their environment, when they run.
#pragma once

#include "codegen/compilers/compiler.h"

namespace gridmark {

// `timeout_s` is for reading a function's imports.
std::unique_ptr<Compiler> CreatePythonCompiler(const CompilerSpec& spec, double timeout_s);

}  // namespace gridmark
