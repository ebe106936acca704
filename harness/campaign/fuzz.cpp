#include "harness/campaign/fuzz.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>
#include <set>
#include <utility>

#include "harness/campaign/evolving.h"
#include "harness/campaign/fuzzer.h"
#include "harness/campaign/supervisor.h"
#include "harness/generate/fuzz_callbacks.h"
#include "harness/os/files.h"
#include "harness/program/case_files.h"
#include "harness/program/encoding.h"
#include "harness/program/spelling.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultSeconds = 60;

class FuzzWork final : public Work {
 public:
  FuzzWork(TargetRun& target, const Evolving& evolving, const JobOptions& jobs, const FuzzOptions& fuzzing,
           fs::path seeds, const OpPool& pool)
      : target_(target),
        pool_(pool),
        recorded_(target.run().samples_for(pool, target.setup())),
        evolving_(evolving),
        options_(jobs),
        fuzzing_(fuzzing),
        seeds_(std::move(seeds)),
        corpus_size_(count_files(evolving.inputs()) + count_files(seeds_)) {
    // A run that is meant to repeat cannot follow blocks, since some depend on addresses.
    if (!fuzzing.runs) make_room_for_blocks();
  }

  ReachedBlocks* blocks() const override { return blocks_ ? &**blocks_ : nullptr; }

  bool has_unruled_ops() const override { return !with_rule(pool_, false).empty(); }

  bool is_blind() const override { return fuzzing_.blind; }

  bool varies_usage() const override { return true; }

  uint64_t seed(size_t job) const override {
    return fuzzing_.seed.value_or(0) ^ stable_hash(fmt::format("{} {}", options_.shard, job));
  }

  void prepare(size_t job, JobState& state) override {
    // A job that keeps crashing would spend its time rereading the corpus. After a few restarts it rereads only if it
    // has run many programs since.
    constexpr int kFreeReadings = 4;
    reads_corpus_ =
        starts_++ < kFreeReadings || std::cmp_greater(state.runs - runs_at_start_, 10 * (corpus_size_ + 1000));
    runs_at_start_ = state.runs;
    folder_of(job);
  }

  void tidy(size_t job) override { evolving_.take_in(folder_of(job)); }

  void perform(size_t job, JobState& state, Channel& channel) override {
    const Setup& setup = target_.setup();
    Random seeds(fuzzing_.seed.value_or(0) ^ stable_hash(fmt::format("{} {} {}", options_.shard, job, starts_)));
    std::vector<std::string> command = fuzzer_command();
    command.push_back(fmt::format("-seed={}", 1 + seeds.pick(INT32_MAX - 1)));
    OpPool ops = with_rule(pool_, true);
    std::ranges::copy(part_of(with_rule(pool_, false), job, options_.jobs), std::back_inserter(ops));
    set_op_source(nullptr);  // an op that the job does not know by now is none of this campaign's
    set_up_fuzzer(
        {.setup = {setup.target, setup.libraries, setup.worker_fd},
         .ops = std::move(ops),
         .samples = std::move(recorded_),
         .state = &state,
         .tried = &*tried_,
         .job = &channel,
         .blind = fuzzing_.blind,
         .follows_blocks = blocks_ && !fuzzing_.blind,
         .runs = fuzzing_.runs ? share_of(*fuzzing_.runs, job) : -1,
         .starting_share = 1 + (static_cast<int64_t>(corpus_size_) * options_.jobs / setup.tuning().starting_inputs),
         .seed = seeds.next()});
    command.push_back(fs::absolute(folder_of(job)));
    if (reads_corpus_) command.insert(command.end(), {fs::absolute(evolving_.inputs()), fs::absolute(seeds_)});
    // A shard reads the corpus's inputs too, though it writes elsewhere.
    const fs::path shared = Evolving::inputs_of(target_.run().options().corpus);
    if (reads_corpus_ && shared != evolving_.inputs() && fs::is_directory(shared))
      command.push_back(fs::absolute(shared));
    run_libfuzzer(std::move(command));
  }

  Program last_program(const JobState& state) override {
    Program program;
    if (!read_input({reinterpret_cast<const uint8_t*>(state.input.data()), state.input_size}, program))
      throw std::runtime_error("a job died, and its last input was overwritten");
    return program;
  }

  std::string progress(double seconds) const override { return fmt::format("{:.0f} s", seconds); }

 private:
  void make_room_for_blocks() try {
    const Setup& setup = target_.setup();
    if (!setup.why_no_lines.empty()) throw std::runtime_error(setup.why_no_lines);
    if (!setup.in_python()) check_that_blocks_can_be_watched(kLibtorchFile);
    blocks_.emplace();
  } catch (const std::runtime_error& error) {
    target_.run().console().warning(fmt::format("the {} do not guide this run: {}",
                                                target_.setup().in_python() ? "lines of Python" : "blocks of libtorch",
                                                error.what()));
  }

  fs::path folder_of(size_t job) const { return evolving_.scratch(fmt::format("job-{}", job)); }

  int64_t share_of(int64_t runs, size_t job) const {
    return (runs / options_.jobs) + (std::cmp_less(job, runs % options_.jobs) ? 1 : 0);
  }

  TargetRun& target_;
  OpPool pool_;
  SampleLines recorded_;
  const Evolving& evolving_;
  JobOptions options_;
  FuzzOptions fuzzing_;
  fs::path seeds_;
  size_t corpus_size_;
  Shared<TraitCounts> tried_;
  std::optional<Shared<ReachedBlocks>> blocks_;
  // Each job has its own copy of these.
  int starts_ = 0;
  int64_t runs_at_start_ = 0;
  bool reads_corpus_ = true;
};

std::vector<OpPool> by_name(const OpPool& pool, std::span<const std::string> names) {
  std::vector<OpPool> parts;
  for (const std::string& name : names) {
    const OpPool named = ops_named(name);
    const std::set<const Op*> wanted(named.begin(), named.end());
    std::erase_if(parts.emplace_back(pool), [&](const Op* op) { return !wanted.contains(op); });
  }
  return parts;
}

std::string blocks_file_of(const Target& target) {
  std::string name = target.name + "-blocks.txt";
  std::ranges::replace(name, ':', '-');  // GitHub refuses an artifact with a colon in a file's name
  return name;
}

fs::path write_seeds(Run& run, const std::vector<Program>& seeds, const Evolving& evolving) {
  const fs::path folder = evolving.scratch("seeds");
  try {
    for (const Program& seed : seeds) {
      const std::string bytes = encode_program(seed);
      if (bytes.size() <= kMaxInputBytes)
        write_file_atomically(folder / fmt::format("seed-{:08x}", stable_hash(bytes)), bytes, Durability::Disposable);
    }
  } catch (const std::system_error& error) {
    run.could_not(error.what());
  }
  return folder;
}

}  // namespace

// Reading them here, not in libFuzzer, gives a malformed one its error message.
std::vector<Program> load_seeds(const fs::path& corpus) {
  std::vector<Program> seeds;
  // A corpus that the user names may be empty on purpose.
  const bool takes_shipped = corpus == RunOptions().corpus && !fs::exists(corpus / "seeds");
  for (const fs::path& folder :
       {corpus, (takes_shipped ? shipped_findings().parent_path() : corpus) / "seeds", accepted_folder(corpus)}) {
    for (const fs::path& path :
         folder == accepted_folder(corpus) ? cases_in_order(folder) : cases_in(folder, folder.filename() == "seeds")) {
      Case seed = load_case(path);
      // libFuzzer's process is not confined.
      const bool is_from_a_report = !seed.labels.origin.empty();
      // Findings in ops without a rule are too many to meet again at the start of every campaign.
      if (!is_from_a_report && (seed.labels.finding.empty() || !has_unruled_op(seed.program)))
        seeds.push_back(std::move(seed.program));
    }
  }
  return seeds;
}

ExitCode fuzz(const RunOptions& options, JobOptions jobs, const FuzzOptions& fuzzing) {
  const Clock::time_point start = Clock::now();
  Run run("fuzz", options);
  run.take_shard(jobs);
  const std::vector<const Target*>& targets = run.targets();
  const std::vector<std::string> names = jobs.ops.empty() ? std::vector{std::string(kAllOps)} : jobs.ops;
  run.check_ops(names);
  for (const Target* target : targets) {
    if (options.verbose && !options.out.empty())
      run.out().check(std::array<std::string_view, 1>{blocks_file_of(*target)});
  }
  FuzzOptions settled = fuzzing;
  settled.seed = run.summary().seed = fuzzing.seed.value_or(std::random_device()());
  if (!fuzzing.runs && !fuzzing.seconds) settled.seconds = kDefaultSeconds;
  // Jobs race to file their findings, so a run that is meant to repeat has one unless told otherwise.
  jobs.jobs = fuzzing.runs && jobs.jobs == 0 ? 1 : job_count(jobs);

  // Start-up counts, as does what an earlier target took too long, but each target keeps half of its share.
  const auto seconds_for = [&](const Target& target) -> std::optional<double> {
    if (!settled.seconds) return std::nullopt;
    const double share = *settled.seconds / static_cast<double>(targets.size());
    const auto done = static_cast<double>(std::ranges::find(targets, &target) - targets.begin());
    return std::max(((done + 1) * share) - seconds_since(start), share / 2);
  };

  std::vector<Program> seeds;
  run.check_before_beginning([&] { seeds = load_seeds(options.corpus); });
  std::optional<Evolving> inputs;
  for_each_target(run, Budget::small(), [&](TargetRun& target) {
    const Evolving& evolving = inputs ? *inputs : inputs.emplace(run.written_corpus(), false);
    const OpPool pool = op_pool(*target.setup().target, names);
    run.console().line(fmt::format("fuzzing {} on PyTorch {}: seed {}, jobs: {}, starting inputs: {}",
                                   target.setup().target->name, target.setup().release, run.summary().seed, jobs.jobs,
                                   grouped(static_cast<int64_t>(count_files(evolving.inputs()) + seeds.size()))));
    target.review_findings();
    const fs::path seed_folder = write_seeds(run, seeds, evolving);
    FuzzWork work(target, evolving, jobs, settled, seed_folder, pool);
    supervise(target, work, {jobs.jobs, seconds_for(*target.setup().target), jobs.fail_fast, by_name(pool, names)});
    evolving.discard(seed_folder);
    if (work.blocks() != nullptr && options.verbose && !target.setup().in_python())
      run.out().write(blocks_file_of(*target.setup().target),
                      fmt::format("{:#x}\n", fmt::join(addresses_in(*work.blocks(), kLibtorchFile), "\n")));
    target.close(pool);
  });
  return run.finish();
}

}  // namespace stridefuzz
