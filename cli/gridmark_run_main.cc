#include <CLI/CLI.hpp>

#include "cli/run_and_report.h"
#include "cli/selection_flags.h"
#include "submissions/evaluate.h"
#include "support/resources.h"

int main(int argc, char** argv) {
  CLI::App app("Checks and times the cases of a bundle that `gridmark compile` wrote.",
               "gridmark-run");
  std::string path;
  gridmark::SelectionFlags selection;
  gridmark::RunFlags flags = {.own_command = {gridmark::ProgramPath().string()}};
  bool is_job = false;
  app.add_option("BUNDLE", path, "The bundle's folder")->required();
  app.add_flag("--job", is_job, "BUNDLE is a job file of `gridmark submit`: print its result");
  gridmark::AddRunFlags(app, flags);
  gridmark::AddSelectionFlags(app, selection);
  gridmark::SetAction(app, [&] {
    return is_job ? gridmark::EvaluateJobFile(path)
                  : gridmark::RunAndReport(path, selection, flags);
  });
  return gridmark::RunCommandLine(app, argc, argv);
}
