#include "harness/campaign/run.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "harness/campaign/release_cache.h"
#include "harness/os/files.h"
#include "harness/os/interrupt.h"
#include "harness/program/spelling.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/target_files.h"
#include "harness/worker/wire.h"
#include "harness/worker/worker.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

fs::path new_run_folder(const std::string& command) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", std::gmtime(&now));
  return fs::path("reports/runs") / fmt::format("{}-{}-{}", stamp.data(), command, getpid());
}

double cpu_seconds_so_far() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      total += static_cast<double>(time.tv_sec) + (1e-6 * static_cast<double>(time.tv_usec));
  }
  return total;
}

std::vector<OpListing> ops_in_python(const Python& python, const RunOptions& options) {
  Setup setup{&target_named("eager")};
  setup.libraries = options.libraries;
  Worker worker(python, setup, options.hub_fd);
  worker.await(setup);
  return ops_of_worker(setup);
}

// Lists the ops in a child, because the baseline is forked from this process and must not have the libraries. Nothing
// if a library does not load.
std::optional<std::vector<OpListing>> ops_with(const std::vector<std::string>& libraries) {
  if (libraries.empty()) return libtorch_ops();
  const Child child([&](Channel& channel) {
    std::map<std::string, std::vector<std::string>> before;
    for (OpListing& listing : libtorch_ops()) before[listing.schema] = std::move(listing.tags);
    load_into_libtorch(libraries);
    std::vector<OpListing> listings = libtorch_ops();
    for (OpListing& listing : listings) {
      if (before[listing.schema] != listing.tags) listing.tags.emplace_back(kLoaded);
    }
    channel.send(pack(listings));
  });
  const std::optional<std::string> reply = child.channel().receive();
  if (!reply) return std::nullopt;
  std::vector<OpListing> listings;
  unpack(*reply, listings);
  return listings;
}

bool is_from_a_report(const fs::path& file) {
  // An editor may have added a byte order mark, or lines above it.
  constexpr size_t kHead = 4096;
  return read_file(file, kHead).find(kMarkOfAReport) != std::string::npos;
}

}  // namespace

Run::Run(std::string command, RunOptions options) : options_(std::move(options)) {
  summary_.command = std::move(command);
  summary_.started = std::time(nullptr);
  summary_.strict = options_.strict;
  if (options_.device == "cpu") options_.device.clear();
  if (!options_.device.empty() && !is_device_name(options_.device))
    throw InputError(fmt::format("--device {}: expected a name such as cuda or cuda:1", options_.device));
  if (!options_.python.empty()) options_.python = find_python(options_.python);
  for (std::string& library : options_.libraries) {
    if (!fs::is_regular_file(library)) throw InputError(fmt::format("--load {}: there is no such file", library));
    library = fs::absolute(library).lexically_normal();
  }
  for (std::string& script : options_.samples) {
    if (!fs::is_regular_file(script)) throw InputError(fmt::format("--samples {}: there is no such file", script));
    script = fs::absolute(script).lexically_normal();
  }
  runs_a_report_ = summary_.command == "repro" || std::ranges::any_of(options_.libraries, is_from_a_report) ||
                   std::ranges::any_of(options_.samples, is_from_a_report);
  choose_targets();
  list_ops_by([this] {
    if (has_ops_in_python()) return ops_in_python(python(), options_);
    // A library that does not load is reported by the target.
    const std::optional<std::vector<OpListing>> listings = ops_with(options_.libraries);
    return listings ? *listings : libtorch_ops();
  });
  for (const std::string& folder : options_.known) {
    if (folder != "none" && !fs::is_directory(folder))
      throw InputError(fmt::format("--known {}: expected a folder, or none", folder));
  }
  if (fs::exists(options_.corpus) && !fs::is_directory(options_.corpus))
    throw InputError(fmt::format("--corpus {}: expected a folder, but this is a file", options_.corpus.string()));
  has_default_out_ = options_.out.empty();
  if (has_default_out_) options_.out = new_run_folder(summary_.command);
  if (keeps_results()) out_.emplace(options_.out).check_for_a_run();
  if (python().code == Code::Reports) require_that_reports_can_be_confined();
  catch_interrupts();
  choose_baseline();
  cpu_seconds_before_ = cpu_seconds_so_far();
}

void Run::choose_baseline() {
  std::string& against = options_.against;
  if (is_release(against) && !fs::exists(against)) against = python_of_release(against);
  if (!against.empty()) against = find_python(against, "--against");
  const std::string& command = summary_.command;
  const bool judges_pytorch = command == "fuzz" || command == "sweep" || command == "replay" || command == "nightly";
  if (!judges_pytorch || !against.empty() || options_.python.empty() || !options_.libraries.empty() ||
      !options_.known.empty() || !has_prebuilt_plugin("") ||
      fs::equivalent(fs::path(options_.python).parent_path(), fs::path(default_python()).parent_path()))
    return;
  against = default_python();
  options_.against_pinned = true;
}

const std::string& Run::plugin_of_baseline() const {
  if (!plugin_of_baseline_) plugin_of_baseline_ = plugin_for(options_.against);
  return plugin_of_baseline_.value();
}

Run::~Run() { set_op_source(default_ops); }

// Whoever loads a target's file and names no target means that one.
void Run::choose_targets() {
  const std::vector<const Target*> loaded = take_out_targets(options_.libraries, python());
  for (const std::string& name : options_.targets) {
    for (const Target* target : name == "all" ? installed_targets(python()) : std::vector{&target_named(name)}) {
      if (std::ranges::count(targets_, target) == 0) targets_.push_back(target);
    }
  }
  if (targets_.empty()) targets_ = loaded.empty() ? std::vector{&target_named("eager")} : loaded;
}

std::vector<const Target*> Run::targets_for(const Labels& labels) const {
  return options_.targets.empty() && !labels.target.empty() ? std::vector{&target_named(labels.target)} : targets();
}

std::optional<Python> Run::python_for(const Labels& labels, const Target& target) const {
  const bool was_found_in_python = labels.host == "python" && labels.target == target.name;
  return was_found_in_python || !labels.origin.empty() ? std::optional(python(labels)) : std::nullopt;
}

Python Run::python(const Labels& labels) const {
  const Code of_report = options_.trust ? Code::TrustedReports : Code::Reports;
  return {options_.python.empty() ? default_python() : options_.python,
          runs_a_report_ || !labels.origin.empty() ? of_report : Code::Users};
}

bool Run::keeps_results() const {
  const std::string& command = summary_.command;
  return command != "explain" && command != "export" && command != "ops";
}

OutFolder& Run::out() {
  if (has_default_out_) make_folder_that_git_ignores(options_.out);
  return out_.value();
}

void Run::set_results_aside() {
  if (keeps_results() && !std::exchange(has_set_aside_, true)) out_.value().set_results_aside();
}

void Run::begin() {
  if (options_.night != nullptr) options_.night->begin();
  for (const std::function<void()>& check : std::exchange(checks_, {})) check();
  if (!options_.samples.empty()) recorder();
  // `repro` does this later, since an unreadable report is bad input and must leave the files alone.
  if (summary_.command != "repro") set_results_aside();
}

void Run::take_shard(const JobOptions& jobs) {
  summary_.shard = jobs.shard;
  summary_.shards = jobs.shards;
  summary_.ops = jobs.ops;
  if (jobs.shards > 1 && options_.written_corpus.empty()) options_.written_corpus = options_.out / "corpus";
}

std::vector<fs::path> Run::known_folders() const {
  if (options_.known.empty()) return {accepted_folder(options_.corpus), shipped_findings()};
  std::vector<fs::path> folders;
  for (const std::string& folder : options_.known) {
    // --known may name a corpus, or the regressions folder inside it.
    if (folder != "none") folders.insert(folders.end(), {folder, accepted_folder(folder)});
  }
  return folders;
}

bool Run::has_baseline() const {
  const std::string& command = summary_.command;
  return !known_folders().empty() && command != "explain" && command != "export" && command != "bisect";
}

void Run::list_ops_by(std::function<std::vector<OpListing>()> source) const {
  set_op_source([source = std::move(source), only_layouts = options_.only_layouts] {
    std::vector<OpListing> listings = source();
    for (OpListing& listing : listings) {
      if (only_layouts) listing.tags.emplace_back(kOnlyLayouts);
    }
    return listings;
  });
}

bool Run::needs_python() const {
  return options_.in_python || !options_.device.empty() || options_.hub_fd >= 0 || runs_a_report_ ||
         std::ranges::any_of(options_.libraries, [](const std::string& library) { return library.ends_with(".py"); });
}

bool Run::runs_in_libtorch(const Target& target) const {
  // Such a target behaves differently in libtorch and in Python, and --python asks for the Python one.
  const bool differs = !options_.python.empty() && !target.source.empty();
  if (!target.in_libtorch || differs || needs_python() || (!options_.against.empty() && plugin_of_baseline().empty()) ||
      !use_libtorch_of(options_.python))
    return false;
  if (options_.libraries.empty() || (options_.python.empty() && has_prebuilt_plugin(""))) return true;
  if (!loads_in_libtorch_ && !loads_in_libtorch_.emplace(ops_with(options_.libraries).has_value()))
    fmt::print(stderr, "eager runs in Python, which is slower: a library of --load does not load without Python\n");
  return loads_in_libtorch_.value();
}

bool Run::has_ops_in_python() const {
  if (options_.python.empty() && has_prebuilt_plugin("") && !needs_python()) return !use_libtorch_of("");
  return std::ranges::none_of(targets(), [&](const Target* target) { return runs_in_libtorch(*target); });
}

void Run::check_ops(const std::vector<std::string>& names) {
  const bool are_ruled = std::ranges::all_of(names, [](const std::string& name) {
    return name == kRuledOps || (name.find('*') == std::string::npos && !ruled_ops_named(name).empty());
  });
  const auto check = [this, names] {
    std::vector<const Target*> kept;
    const auto takes_any = [&](const Target* target) {
      return !op_pool(*target, names, /*may_be_empty=*/true).empty();
    };
    std::ranges::copy_if(targets_, std::back_inserter(kept), takes_any);
    if (kept.empty()) op_pool(*targets_.front(), names);
    for (const Target* target : std::exchange(targets_, kept)) {
      if (!has_target(*target) && options_.night == nullptr)
        console_.line(fmt::format("{} is left out: it takes none of the ops that are named", target->name));
    }
  };
  are_ruled || !has_ops_in_python() ? check() : check_before_beginning(check);
}

SampleRecorder& Run::recorder() {
  SampleRecorder& recorder = recorder_ ? *recorder_ : recorder_.emplace(python());
  for (const std::string& script : std::exchange(options_.samples, {})) recorder.add_script(script, options_.libraries);
  if (!options_.recorded.empty()) recorder.add_lines(read_file(std::exchange(options_.recorded, "")), true);
  return recorder;
}

SampleLines Run::samples_for(const OpPool& pool, const Setup& setup) {
  if (options_.night != nullptr) return options_.night->samples_for(pool, setup);
  const auto needs_opinfo = [&](const Op* op) { return options_.hub_fd < 0 && !op->has_rule() && is_atens(*op); };
  try {
    if (std::ranges::any_of(pool, needs_opinfo) && !std::exchange(has_opinfo_, true))
      recorder().add_opinfo(setup.release, [&](const std::string& text) { console_.line(text); });
  } catch (const TargetError& error) {
    console_.warning(
        fmt::format("OpInfo cannot be loaded, so arguments are drawn from the schemas alone: {}", error.what()));
  }
  return with_rule(pool, false).empty() ? SampleLines{} : recorder().samples();
}

void Run::name_pytorch(const std::string& release, const std::string& folder) {
  if (named_.insert(folder).second) console_.line(fmt::format("PyTorch {} in {}", release, folder));
}

void Run::could_not(const std::string& message) {
  summary_.troubles.push_back(message);
  console_.warning(message);
}

void Run::note_undone_work(Document& summary) {
  for (const std::string& trouble : undone_work(summary, summary_.ops, targets())) {
    console_.warning(trouble);
    summary["troubles"].push_back(trouble);
  }
}

void Run::deliver(Document& summary, const std::function<void()>& write) try {
  set_results_aside();
  write();
  if (options_.night == nullptr)
    console_.line(fmt::format("{}summary: {}", summary["complete"] ? "" : "stopped early; ",
                              (options_.out / kSummaryName).string()));
} catch (const std::runtime_error& error) {
  console_.warning(error.what());
  summary["troubles"].push_back(error.what());
}

ExitCode Run::finish(const std::optional<Answer>& answer, bool brief) {
  summary_.seconds = seconds_since(started_);
  summary_.cpu_seconds = cpu_seconds_so_far() - cpu_seconds_before_;
  summary_.complete = summary_.complete && !interrupted();
  // A signal is a normal way to end a campaign. Any other command has then left work undone.
  if (interrupted() && summary_.command != "fuzz")
    could_not(fmt::format("a signal cut the {} short", summary_.command));
  for (const TargetSummary& target : summary_.targets) {
    if (!brief) console_.line(counts_text(target, options_.verbose));
  }
  if (!brief) console_.line(findings_text(summary_));
  Files files;
  Document summary = summary_json(summary_, files);
  if (!answer && options_.night == nullptr) note_undone_work(summary);
  deliver(summary, [&] { write_run_folder(summary, files, out()); });
  const ExitCode code = exit_code_of(summary);
  if (options_.night != nullptr) return code;
  // A command's own good verdict must not hide a failure of the run.
  if (!answer || (answer->code == kNothingNew && code != kNothingNew)) {
    console_.line(verdict_text(summary, options_.out, options_.corpus));
    return code;
  }
  std::string verdict = answer->verdict;
  console_.line(verdict.insert(std::min(verdict.find('\n'), verdict.size()), " " + amount_text(summary)));
  return answer->code;
}

std::vector<OpListing> default_ops() {
  return use_libtorch_of("") ? libtorch_ops() : ops_in_python({default_python()}, {});
}

int job_count(const JobOptions& options) {
  cpu_set_t cores;
  if (options.jobs > 0) return options.jobs;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace stridefuzz
