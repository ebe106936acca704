#include "harness/campaign/fuzz.h"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "harness/campaign/evolving.h"
#include "harness/campaign/fuzzer_settings.h"
#include "harness/campaign/supervisor.h"
#include "harness/cases/case_files.h"
#include "harness/cases/encoding.h"
#include "harness/generate/fuzz_callbacks.h"
#include "harness/save/regressions.h"
#include "harness/system/files.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultSeconds = 60;

class FuzzWork final : public Work {
 public:
  FuzzWork(Trial& trial, const Evolving& evolving, const JobOptions& jobs, const FuzzOptions& fuzzing, fs::path seeds)
      : trial_(trial),
        evolving_(evolving),
        options_(jobs),
        fuzzing_(fuzzing),
        seeds_(std::move(seeds)),
        jobs_(jobs.jobs),
        corpus_size_(count_files(evolving.inputs())) {}

  void prepare(size_t job, Slot& slot) override {
    JobState& state = jobs_[job];
    // A job that crashes again and again would spend its time reading the corpus, so it must earn each reading.
    constexpr int kFreeReadings = 4;
    state.reads_corpus =
        state.starts++ < kFreeReadings || std::cmp_greater(slot.runs - state.runs_at_start, 10 * (corpus_size_ + 1000));
    state.runs_at_start = slot.runs;
    state.folder = evolving_.scratch(fmt::format("job-{}", job));
  }

  void tidy(size_t job) override { evolving_.take_in(jobs_[job].folder); }

  void perform(size_t job, const Shared<Slot>& slot, Channel& supervisor) override {
    const JobState& state = jobs_[job];
    FuzzerSettings settings{
        std::string(trial_.setup().target->name), trial_.setup().libraries, {}, options_.ops, fuzzing_.blind};
    settings.job = {trial_.board().fd(),   slot.fd(),
                    supervisor.fd(),       fuzzing_.runs ? share_of(*fuzzing_.runs, job) : -1,
                    trial_.setup().hub_fd, trial_.run().options().timeout_seconds};
    Random seeds(fuzzing_.seed.value_or(0) ^ stable_hash(fmt::format("{} {} {}", options_.shard, job, state.starts)));
    std::vector<std::string> command = fuzzer_command();
    command.push_back(fmt::format("-seed={}", 1 + seeds.pick(INT32_MAX - 1)));
    settings.job.seed = seeds.next();
    command.push_back(fs::absolute(state.folder));
    if (state.reads_corpus) command.insert(command.end(), {fs::absolute(evolving_.inputs()), fs::absolute(seeds_)});
    // A shard reads the corpus's inputs too, though it writes elsewhere.
    const fs::path shared = Evolving::inputs_of(trial_.run().options().corpus);
    if (state.reads_corpus && shared != evolving_.inputs() && fs::is_directory(shared))
      command.push_back(fs::absolute(shared));
    execute(command, settings.to_environment(), supervisor);
  }

  Program last_program(const Slot& slot) override {
    Program program;
    if (!read_input({reinterpret_cast<const uint8_t*>(slot.input.data()), slot.input_size}, program)) {
      throw std::runtime_error("a job died, and its last input was overwritten");
    }
    return program;
  }

  std::string progress(double seconds) const override { return fmt::format("{:.0f} s", seconds); }

 private:
  struct JobState {
    int starts = 0;
    int64_t runs_at_start = 0;
    bool reads_corpus = true;
    fs::path folder;
  };

  int64_t share_of(int64_t runs, size_t job) const {
    return (runs / options_.jobs) + (std::cmp_less(job, runs % options_.jobs) ? 1 : 0);
  }

  Trial& trial_;
  const Evolving& evolving_;
  JobOptions options_;
  FuzzOptions fuzzing_;
  fs::path seeds_;
  std::vector<JobState> jobs_;
  size_t corpus_size_;
};

// Reading them here, not in libFuzzer, gives a malformed one its error message.
std::vector<Program> load_seeds(const fs::path& corpus) {
  std::vector<Program> seeds;
  for (const fs::path& folder : {corpus, corpus / "seeds", accepted_folder(corpus)}) {
    for (const fs::path& path : cases_in(folder, folder.filename() == "seeds"))
      seeds.push_back(load_case(path).program);
  }
  return seeds;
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

ExitCode fuzz(const RunOptions& options, JobOptions jobs, const FuzzOptions& fuzzing) {
  Run run("fuzz", options);
  run.take_shard(jobs);
  const std::vector<const Target*> targets = run.targets();
  for (const Target* target : targets) op_pool(*target, jobs.ops);
  FuzzOptions settled = fuzzing;
  settled.seed = run.summary().seed = fuzzing.seed.value_or(std::random_device()());
  if (!fuzzing.runs && !fuzzing.seconds) settled.seconds = kDefaultSeconds;
  if (settled.seconds) *settled.seconds /= static_cast<double>(targets.size());
  // Jobs race for the supervisor, so a run that is meant to repeat has one unless told otherwise.
  jobs.jobs = fuzzing.runs && jobs.jobs == 0 ? 1 : job_count(jobs);

  const std::vector<Program> seeds = load_seeds(options.corpus);
  const Evolving evolving(run.written_corpus(), false);
  for_each_trial(run, Budget::small(), [&](Trial& trial) {
    run.console().line(fmt::format("fuzzing {} on PyTorch {}: seed {}, jobs: {}, starting inputs: {}",
                                   trial.setup().target->name, trial.setup().release, run.summary().seed, jobs.jobs,
                                   grouped(static_cast<int64_t>(count_files(evolving.inputs()) + seeds.size()))));
    trial.review_findings();
    const fs::path seed_folder = write_seeds(run, seeds, evolving);
    FuzzWork work(trial, evolving, jobs, settled, seed_folder);
    supervise(trial, work, {jobs.jobs, settled.seconds, jobs.fail_fast});
    evolving.discard(seed_folder);
    trial.close();
  });
  return run.finish();
}

}  // namespace stridefuzz
