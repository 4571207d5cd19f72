#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <map>
#include <optional>

#include "absl/strings/str_replace.h"
#include "cli/examples.h"
#include "runners/counters/count_by_rocprof.h"
#include "support/interrupt.h"
#include "support/resources.h"
#include "support/spelling.h"

namespace gridmark {
namespace {

// The message for a word that stands where a command must, and is none.
std::optional<std::string> UnknownCommand(const CLI::App& app) {
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) return UnknownCommand(*chosen[0]);
  const std::vector<std::string> words = app.remaining();
  if (app.get_require_subcommand_min() == 0 || words.empty() || words[0].starts_with('-'))
    return std::nullopt;
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  return UnknownName("command", words[0], known, known.size());
}

struct WordsAfterDashes {
  std::vector<std::string>* words;
  bool (*names_suite)(const std::string&);
};

// By the name of the command.
std::map<std::string, WordsAfterDashes>& ProgramWords() {
  static auto* const words = new std::map<std::string, WordsAfterDashes>;
  return *words;
}

// Returns how many words are left for the parser. It would take a `--` after a flag with several
// values for the end of those, and read on.
int SplitOffProgram(int argc, char** argv) {
  if (argc < 2 || !ProgramWords().contains(argv[1])) return argc;
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  if (dashes == end) return argc;
  // As in `--builds a b -- suite.toml --id X`, where the dashes do only end a list.
  const auto& [words, names_suite] = ProgramWords()[argv[1]];
  if (names_suite != nullptr && dashes + 1 != end) {
    char** const next = dashes + (names_suite(dashes[1]) ? 2 : 1);
    if (next != end && **next == '-') return argc;
  }
  words->assign(dashes + 1, end);
  return static_cast<int>(dashes - argv);
}

// Whether the words that are left over may be a program, as in `trace python train.py`.
bool LacksDashes(const CLI::App& app, int argc, char** argv) {
  const std::vector<std::string> words = app.remaining(/*recurse=*/true);
  return !words.empty() && !words[0].starts_with('-') && ProgramWords().contains(argv[1]) &&
         std::find(argv, argv + argc, std::string_view("--")) == argv + argc;
}

// CLI11 writes "ID ..." also for a flag that takes one value and may be given again.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    std::string text = Formatter::make_option_opts(option);
    if (option->get_allow_extra_args() || option->get_positional()) return text;
    return absl::StrReplaceAll(text, {{" ...", " (repeatable)"}});
  }
};

void FormatHelp(CLI::App& command) {
  command.formatter(std::make_shared<HelpFormatter>());
  for (CLI::App* inner : command.get_subcommands({})) FormatHelp(*inner);
}

int ParseAndAct(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(SplitOffProgram(argc, argv), argv);
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    if (const std::optional<std::string> unknown = UnknownCommand(app);
        unknown && error.get_exit_code() != 0) {
      std::cerr << "error: " << *unknown << "\n";
      return static_cast<int>(ExitCode::kBadInput);
    }
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && LacksDashes(app, argc, argv))
      std::cerr << "A program follows --, as in: " << argv[1] << " ... -- python train.py\n";
    return static_cast<int>(app.exit(error) == 0 ? ExitCode::kOk : ExitCode::kBadInput);
  }
  return static_cast<int>(ExitCode::kOk);
}

}  // namespace

void SetAction(CLI::App& command, Action action) {
  command.callback([action = std::move(action)] {
    const absl::StatusOr<ExitCode> result = action();
    if (!result.ok()) std::cerr << "error: " << result.status().message() << "\n";
    const ExitCode code = result.value_or(ExitCode::kBadInput);
    if (code != ExitCode::kOk) throw CLI::RuntimeError(static_cast<int>(code));
  });
}

void AddFormatFlag(CLI::App& command, OutputFormat& format) {
  const auto set = [&format](const std::string& name) {
    format = name == "json" ? OutputFormat::kJson : OutputFormat::kTable;
  };
  command.add_option_function<std::string>("--format", set, "What to print")
      ->check(CLI::IsMember({"table", "json"}))
      ->default_str("table");
}

void TakeProgramWords(CLI::App& command, std::vector<std::string>& words,
                      bool (*names_suite)(const std::string&)) {
  ProgramWords()[command.get_name()] = {&words, names_suite};
}

int RunCommandLine(CLI::App& app, int argc, char** argv) {
  CleanUpOnInterrupt();
  if (argc == 3 && std::string_view(argv[1]) == kCountedCaseFlag) {
    const absl::Status status = RunCountedCase(argv[2]);
    if (!status.ok()) std::cerr << "error: " << status.message() << "\n";
    return static_cast<int>(status.ok() ? ExitCode::kOk : ExitCode::kBadInput);
  }
  app.set_version_flag("--version", std::string(Version()));
  AddExamples(app);
  FormatHelp(app);
  const int code = ParseAndAct(app, argc, argv);
  errno = 0;
  if (std::cout.flush()) return code;
  std::cerr << "error: cannot write to standard output"
            << (errno == 0 ? "" : std::string(": ") + std::strerror(errno)) << "\n";
  return code != 0 ? code : static_cast<int>(ExitCode::kBadInput);
}

}  // namespace gridmark
