#include "cli/examples.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace gridmark {
namespace {

enum Programs { kGridmark = 1, kRunner = 2, kBoth = kGridmark | kRunner };

struct Example {
  const char* command;  // Its words after the program's name.
  const char* rest;
  Programs programs = kGridmark;
};

constexpr Example kExamples[] = {
    {"", "run quick"},
    {"", "ab --base old-venv -- python train.py"},
    {"", "bundle -o records.jsonl", kRunner},
    {"", "new-bundle --against old-bundle", kRunner},
    {"ab", "--base old-venv -- python train.py", kBoth},
    {"ab", "kernels.cu --base clang-19 --new clang-22"},
    {"bisect", "--builds venv-3.5 venv-3.6 venv-3.7 -- python train.py", kBoth},
    {"bisect", "suite.toml --filter gemm --builds-from builds.txt"},
    {"capture", "-o kernels -- python train.py", kBoth},
    {"check", "suite.toml --update"},
    {"compare", "before.jsonl after.jsonl"},
    {"compare", "history.db after.jsonl --repo . --format markdown"},
    {"compile", "model.onnx --target sm_90a -o bundle"},
    {"completion", "bash"},
    {"convert", "records.jsonl --to lnt -o report.json"},
    {"devices", "list"},
    {"devices", "test --compiled kit -o report.txt", kRunner},
    {"devices check", "devices/lab.toml"},
    {"devices detect", "-o devices/lab.toml"},
    {"devices list", "--device-specs devices"},
    {"devices show", "h100"},
    {"devices test", "h100 -o report.txt"},
    {"devices test", "--compiled kit -o report.txt", kRunner},
    {"diff", "old.cubin new.cubin"},
    {"diff", "kernels.ll --target sm_90a --base llc-19 --new llc-22"},
    {"doctor", "bundle", kBoth},
    {"estimate", "matmul --device h100,mi300x"},
    {"explain", "quick 'gemm_256x256x256_f32 cpu @ cpu'"},
    {"generate", "model.onnx -o dispatches.toml"},
    {"generate", "search --base pair/base --new pair/new -o found.toml", kRunner},
    {"generate cliffs", "random.toml records.jsonl"},
    {"generate preset", "history.db suite.toml --minutes 10 -o pr.toml"},
    {"generate search", "matmul --base old/bin/gridmark --new new/bin/gridmark -o found.toml"},
    {"generate search", "--base pair/base --new pair/new -o found.toml", kRunner},
    {"generate sweep", "matmul -n 100 --seed 1 -o random.toml"},
    {"history", "add history.db records.jsonl"},
    {"history", "changes history.db"},
    {"history add", "history.db records.jsonl --repo ."},
    {"history backup", "history.db copy.db"},
    {"history changes", "history.db --check"},
    {"history expect", "history.db 3f2a9c1 --note 'Rounds correctly now'"},
    {"history export", "history.db --commit 3f2a9c1 -o records.jsonl"},
    {"history list", "history.db --limit 20"},
    {"history mark", "history.db 3f2a9c1 --state fixed"},
    {"history prune", "history.db --thin-older-than 90 --dry-run"},
    {"history remove", "history.db 3f2a9c1 --dry-run"},
    {"init", "suite.toml"},
    {"launch", "quick --device h100 --on slurm --shards 2 --dry-run"},
    {"leaderboard", "--gpu h100"},
    {"list", "quick --device h100"},
    {"probe", "--dry-run"},
    {"report", "history.db -o dashboard"},
    {"repro", "old-bundle new-bundle --filter gemm -o reproducer"},
    {"run", "model.onnx -o records.jsonl"},
    {"submit", "tasks/scale submission.cu --gpu h100 --mode test"},
    {"trace", "-o train.jsonl -- python train.py", kBoth},
    {"tune", "shapes.csv --tuning tuning.json"},
    {"tuning", "add tuning.json trials.jsonl"},
    {"tuning add", "tuning.json trials.jsonl"},
    {"tuning lookup", "tuning.json --gpu 'NVIDIA B200' --benchmark matmul"},
    {"why", "old-bundle new-bundle"},
    {"why", "suite.toml --base llc-19 --new llc-22 --stages"},
    {"why", "--base old-venv -- python train.py"},
    {"why", "work", kRunner},
};

void AddExamplesTo(CLI::App& command, const std::string& program, const std::string& words) {
  const Programs own = program == "gridmark" ? kGridmark : kRunner;
  std::string text = command.get_footer();
  absl::StrAppend(&text, text.empty() ? "" : "\n\n", "Examples:");
  for (const Example& example : kExamples) {
    if (example.command == words && (example.programs & own) != 0)
      absl::StrAppend(&text, "\n  ", program, " ", words, words.empty() ? "" : " ", example.rest);
  }
  command.footer(text);
  for (CLI::App* inner : command.get_subcommands({})) {
    // A group of options has no name.
    if (!inner->get_name().empty())
      AddExamplesTo(*inner, program,
                    absl::StrCat(words, words.empty() ? "" : " ", inner->get_name()));
  }
}

}  // namespace

void AddExamples(CLI::App& program) { AddExamplesTo(program, program.get_name(), ""); }

}  // namespace gridmark
