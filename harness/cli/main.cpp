// The command line, which docs/campaigns.md describes.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <regex>

#include "harness/campaign/bisect.h"
#include "harness/campaign/fuzz.h"
#include "harness/campaign/gathering.h"
#include "harness/campaign/nightly.h"
#include "harness/campaign/one_case.h"
#include "harness/campaign/op_listing.h"
#include "harness/campaign/prune.h"
#include "harness/campaign/replay.h"
#include "harness/campaign/repro.h"
#include "harness/campaign/sweep.h"
#include "harness/cli/listings.h"
#include "harness/report/accepting.h"
#include "harness/report/escaping.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/sandbox.h"
#include "harness/worker/worker.h"

namespace stridefuzz {
namespace {

std::string why_not_positive(const std::string& text) {
  char* rest = nullptr;
  const double value = std::strtod(text.c_str(), &rest);
  return *rest == '\0' && value > 0 && std::isfinite(value) ? ""
                                                            : "expected a number above 0, but found '" + text + "'";
}

std::string why_no_path(const std::string& text) { return text.empty() ? "expected a path, but found nothing" : ""; }

struct Arguments {
  RunOptions run;
  JobOptions jobs;
  FuzzOptions fuzzing;
  std::string scope = "quick";
  std::vector<std::filesystem::path> cases;
  std::filesystem::path one_case;
  std::string language;
  std::filesystem::path baseline;
  BisectOptions bisecting;
  std::string id;
  Acceptance acceptance{.current_release = default_release};
};

void add_corpus_option(CLI::App& command, RunOptions& run) {
  command.add_option("--corpus", run.corpus, "Starting inputs and saved findings (default: corpus)")->type_name("DIR");
}

CLI::Option* add_repeatable(CLI::App& command, const char* flag, std::vector<std::string>& values, const char* type,
                            const char* help) {
  return command.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
}

CLI::App* add_run_command(CLI::App& app, const std::string& name, const std::string& description, RunOptions& run,
                          bool takes_one_python = true) {
  CLI::App* command = app.add_subcommand(name, description);
  add_repeatable(*command, "--target", run.targets, "NAME", "What to judge, or all; repeatable (default: eager)")
      ->delimiter(',');
  add_repeatable(*command, "--load", run.libraries, "LIB",
                 "A shared library or a Python file that registers kernels or a back end; repeatable");
  if (takes_one_python) command->add_option("--python", run.python, "Judge this Python's PyTorch")->type_name("EXE");
  command->add_option("--device", run.device, "Run the targets, and the plain twin, on this accelerator")
      ->type_name("NAME");
  command->add_flag("--in-python", run.in_python, "Run eager in Python too, and not in libtorch alone");
  // For the Python API.
  command->add_option("--hub", run.hub_fd)->group("");
  command->add_option("--recorded", run.recorded)->group("");
  add_repeatable(*command, "--known", run.known, "DIR|none",
                 "The known findings (default: the shipped ones and the corpus's)");
  add_corpus_option(*command, run);
  command->add_option("--out", run.out, "Receives summary.json (default: a new folder in reports/runs)")
      ->type_name("DIR");
  command->add_flag("--verbose", run.verbose, "Also print how many calls reached each class of layouts");
  command->add_flag("--trust", run.trust, "Run a bug report, and the ops and cases made from one, with your rights");
  command->add_flag("--strict", run.strict, "Let notes fail the run too");
  command->add_option("--timeout", run.timeout_seconds, "Seconds after which a small program hangs (default: 2)")
      ->check(why_not_positive);
  return command;
}

CLI::App* add_against(CLI::App* command, RunOptions& run) {
  command
      ->add_option("--against", run.against,
                   "The baseline, as a Python or a release: only what that does not show is new")
      ->type_name("EXE");
  return command;
}

void add_op_options(CLI::App& command, Arguments& given) {
  command
      .add_option("--ops", given.jobs.ops,
                  "Only these: names, patterns such as 'mylib::*', ruled or all (default: all; for sweep, ruled)")
      ->type_name("A,B")
      ->delimiter(',');
  add_repeatable(command, "--samples", given.run.samples, "FILE",
                 "A Python script, which is RUN; its op calls are samples of valid arguments; repeatable");
  command.add_flag("--only-layouts", given.run.only_layouts,
                   "Keep the sizes, dtypes and arguments of the samples, for ops that do not check them");
}

void add_job_options(CLI::App& command, Arguments& given) {
  JobOptions& jobs = given.jobs;
  command.add_option("--jobs", jobs.jobs, "Processes (default: one for each core; 1 with --runs)")
      ->check(CLI::Range(1, 1024));
  add_op_options(command, given);
  command.add_flag("--fail-fast", jobs.fail_fast, "Stop at the first new error");
  const auto read_shard = [&jobs](const std::string& text) {
    std::istringstream words(text);
    char slash = 0;
    if (!(words >> jobs.shard >> slash >> jobs.shards) || !words.eof() || slash != '/' || jobs.shard < 1 ||
        jobs.shard > jobs.shards) {
      throw CLI::ValidationError("--shard", "expected I/N with I from 1 to N, but found '" + text + "'");
    }
  };
  command.add_option_function<std::string>("--shard", read_shard, "Do only this part of the work")->type_name("I/N");
}

ExitCode accept(const Arguments& given) {
  if (given.acceptance.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw InputError("--reason: expected a sentence that says why PyTorch is the wrong side");
  }
  for (const auto& path : accept_finding(given.run.corpus, given.id, given.acceptance))
    fmt::print("accepted {}\n", path.string());
  return kNothingNew;
}

// Each command's callback leaves its exit code in `code`.
void add_campaign_commands(CLI::App& app, Arguments& given, ExitCode& code) {
  CLI::App* command = add_against(add_run_command(app, "fuzz", "Run a campaign", given.run), given.run);
  add_job_options(*command, given);
  CLI::Option* seconds =
      command->add_option("--seconds", given.fuzzing.seconds, "How long (default: 60)")->check(why_not_positive);
  command->add_option("--runs", given.fuzzing.runs, "How many programs to generate instead")
      ->check(CLI::NonNegativeNumber)
      ->excludes(seconds);
  command->add_option("--seed", given.fuzzing.seed, "Makes a run with --runs repeatable (default: random)")
      ->check(CLI::NonNegativeNumber);
  command->add_flag("--blind", given.fuzzing.blind, "Generate every program afresh, without guidance");
  command->callback([&] { code = fuzz(given.run, given.jobs, given.fuzzing); });

  command = add_against(add_run_command(app, "sweep", "Run every small case of every op", given.run), given.run);
  add_job_options(*command, given);
  command->add_option("--scope", given.scope, "How far (default: quick)")->check(CLI::IsMember({"quick", "full"}));
  command->callback(
      [&] { code = sweep(given.run, given.jobs, given.scope == "full" ? SweepScope::Full : SweepScope::Quick); });

  command = add_against(add_run_command(app, "nightly", "Replay, sweep, fuzz and report", given.run), given.run);
  add_job_options(*command, given);
  command->add_option("--seconds", given.fuzzing.seconds, "The time budget (default: 600)")->check(why_not_positive);
  command->add_option("--seed", given.fuzzing.seed, "Of the campaign (default: random)")->check(CLI::NonNegativeNumber);
  command->add_option("--baseline", given.baseline, "The folder of an earlier run, to compare with")->type_name("DIR");
  command->callback([&] { code = nightly(given.run, given.jobs, given.fuzzing, given.baseline); });
}

void add_case_commands(CLI::App& app, Arguments& given, ExitCode& code) {
  CLI::App* command =
      add_against(add_run_command(app, "replay", "Run cases; by default the regressions", given.run), given.run);
  command->add_option("cases", given.cases, "Case files, or folders of them")->type_name("CASE|DIR");
  command->callback([&] { code = replay(given.run, given.cases); });

  const auto add_case = [&](CLI::App* to) {
    to->add_option("case", given.one_case, "A case, or an input that libFuzzer saved")->type_name("CASE")->required();
    return to;
  };
  add_case(
      add_against(add_run_command(app, "minimize", "Shrink a case that diverges, and print it", given.run), given.run))
      ->callback([&] { code = minimize_case(given.run, given.one_case); });
  add_case(add_run_command(app, "explain", "Show a case call by call, with pictures of its storages", given.run))
      ->callback([&] { code = explain(given.run, given.one_case); });

  command = add_case(add_run_command(app, "export", "Print a case as a standalone reproducer", given.run));
  command->add_option("--as", given.language, "The language")->check(CLI::IsMember({"python", "cpp"}))->required();
  command->callback([&] { code = export_case(given.run, given.one_case, given.language); });

  command = add_case(add_run_command(app, "bisect", "Find the releases that have a finding", given.run, false));
  command->add_option("--python", given.bisecting.pythons, "A Python to try; repeatable")
      ->type_name("EXE")
      ->allow_extra_args(false);
  command->add_option("--releases", given.bisecting.releases,
                      "Such as 2.1..2.14; installs conda-forge's builds as needed");
  command->callback([&] { code = bisect(given.run, given.one_case, given.bisecting); });

  command = add_run_command(app, "repro", "Judge a pasted bug report, whose code runs confined", given.run);
  command->footer(
      "The report gets a scratch folder, and can read only Python and the compiler. It has no network and none of\n"
      "your variables, and no process of it outlives the run.");
  command
      ->add_option("report", given.one_case,
                   "A script, Markdown, a transcript or an FX graph (default: -, standard input)")
      ->type_name("REPORT");
  command->callback([&] { code = repro(given.run, given.one_case.empty() ? "-" : given.one_case); });
}

void add_upkeep_commands(CLI::App& app, Arguments& given, ExitCode& code) {
  const auto add_folders = [&](CLI::App* to) {
    to->add_option("folders", given.cases, "The --out folders of runs")->type_name("DIR")->required();
    to->add_option("--out", given.run.out, "Receives the result")->type_name("DIR")->required();
    return to;
  };
  add_folders(app.add_subcommand("merge", "Unite shards, runs and corpora"))->callback([&] {
    code = merge(given.cases, given.run.out);
  });
  add_folders(app.add_subcommand("report", "Write junit.xml, summary.md and index.html"))->callback([&] {
    code = report(given.cases, given.run.out);
  });

  CLI::App* command = app.add_subcommand("accept", "Make a new finding a known one");
  command->add_option("id", given.id, "The finding")->required();
  command->add_option("--reason", given.acceptance.reason, "Why PyTorch is the wrong side")->required();
  command->add_option("--releases", given.acceptance.releases,
                      "Such as 2.1..2.14 (default: this release and later ones)");
  command->add_option("--into", given.acceptance.into, "An accepted finding with the same cause, to add this one to")
      ->type_name("ID");
  command->add_option("--upstream", given.acceptance.upstream, "A link to the upstream issue");
  add_corpus_option(*command, given.run);
  command->callback([&] { code = accept(given); });

  command = app.add_subcommand("prune", "Keep only the evolving inputs that add coverage");
  add_corpus_option(*command, given.run);
  command->callback([&] { code = prune(given.run.corpus); });

  command = app.add_subcommand("ops", "List the ops, and how each is judged");
  add_repeatable(*command, "--load", given.run.libraries, "LIB",
                 "A shared library or a Python file that defines ops; repeatable");
  command->add_option("--python", given.run.python, "List those of this Python's PyTorch")->type_name("EXE");
  add_op_options(*command, given);
  command->callback([&] { fmt::print("{}", ops_listing(given.run, given.jobs.ops)); });
  command = app.add_subcommand("targets", "List the targets, and why any cannot run here");
  command->add_option("--python", given.run.python, "Try them in this Python")->type_name("EXE");
  add_repeatable(*command, "--load", given.run.libraries, "FILE", "A target of your own; repeatable")
      ->check(CLI::ExistingFile);
  command->callback([&] { fmt::print("{}", printable(targets_listing(given.run.python, given.run.libraries))); });
}

std::string version_text() try {
  return fmt::format("stridefuzz {} (PyTorch {})", STRIDEFUZZ_VERSION, default_release());
} catch (const TargetError&) {
  return fmt::format("stridefuzz {} (no PyTorch in {})", STRIDEFUZZ_VERSION, default_python());
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Judges PyTorch's strides and views by a reference implementation.", "stridefuzz");
  app.footer("Exit codes: 0 nothing new, 1 a new error, 2 bad usage or input, 3 could not run or judge.");
  app.set_version_flag("--version", version_text);
  app.require_subcommand(0, 1);
  set_op_source(default_ops);
  Arguments given;
  ExitCode code = kNothingNew;
  add_campaign_commands(app, given, code);
  add_case_commands(app, given, code);
  add_upkeep_commands(app, given, code);
  // An unset shell variable must not stand for the working directory, or for the default.
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      if (std::regex_search(option->get_type_name(), std::regex("DIR|EXE|LIB|FILE|CASE|REPORT")))
        option->check(why_no_path);
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kNothingNew : kBadInput;
  }
  if (!app.get_subcommands().empty()) return code;
  fmt::print(stderr, "{}", app.help());
  return kBadInput;
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) {
  // A file that is opened later must not take the place of a closed stream. Writing to this one fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) return stridefuzz::kCouldNotRun;
  }
  try {
    if (argc == 4 && argv[1] == stridefuzz::kServeFlag) {
      stridefuzz::Sandbox::serve_with_own_libtorch(std::stoi(argv[2]), std::stoi(argv[3]));
      _exit(0);
    }
    const int code = stridefuzz::run_command_line(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
    std::fprintf(stderr, "stridefuzz: cannot write to standard output\n");
    return code == stridefuzz::kNothingNew ? stridefuzz::kCouldNotRun : code;
  } catch (const stridefuzz::InputError& error) {
    std::fprintf(stderr, "%s\n", stridefuzz::printable(error.what()).c_str());
    return stridefuzz::kBadInput;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stridefuzz: %s\n", stridefuzz::printable(error.what()).c_str());
    return stridefuzz::kCouldNotRun;
  }
}
