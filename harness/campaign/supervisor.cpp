#include "harness/campaign/supervisor.h"

#include <fmt/format.h>

#include <deque>

#include "harness/os/interrupt.h"

namespace stridefuzz {
namespace {

constexpr int kPollMilliseconds = 25;
constexpr double kSecondsToStop = 1;

class Supervisor {
 public:
  Supervisor(TargetRun& target, Work& work, const Supervision& supervision)
      : target_(target), work_(work), supervision_(supervision), jobs_(supervision.jobs) {}

  void run() {
    target_.stop_processes();  // each job starts its own
    for (size_t i = 0; i < jobs_.size() && !stopping(); ++i)
      jobs_[i].child.emplace([&](Channel& channel) { run_job(target_, work_, i, jobs_[i].state, channel, *filed_); });
    for (std::vector<const Channel*> channels; !(channels = open_channels()).empty();) {
      wait_for_any(channels, kPollMilliseconds);
      for (size_t i = 0; i < jobs_.size(); ++i) attend(i);
      if (seconds_since(started_) >= next_sample_) sample();
      if (seconds_since(resumed_) >= kSecondsToStop) resume();
      if (run_.console().wants_progress()) show_progress();
    }
    sample();
    run_.console().end_progress();
    for (const Process& job : jobs_) {
      target_.count(job.state->progress.tally);
      run_.summary().peak_job_bytes = std::max(run_.summary().peak_job_bytes, job.state->peak_bytes);
    }
  }

 private:
  struct Process {
    Shared<JobState> state;
    std::optional<Child> child;
    size_t told = 0;  // of the log
  };

  // The scripts of new findings are run after the jobs have ended, so the jobs leave time for that.
  double seconds_for_jobs(double budget) const {
    constexpr double kSecondsToStartPython = 3;
    const Setup& setup = target_.setup();
    const int found = target_.count(FindingStatus::New);
    const double write_up =
        (found > 0 && !setup.in_python() ? kSecondsToStartPython : 0) + (found * setup.tuning().write_up_seconds);
    return budget - std::min(write_up, budget / 4);
  }

  bool is_time_up() {
    constexpr double kSecondsToBegin = 5;
    if (!supervision_.seconds) return false;
    const Clock::time_point end = started_ + duration_of(seconds_for_jobs(*supervision_.seconds));
    for (Process& job : jobs_) job.state->stops_at = end;
    // On a busy machine a short budget may pass before the named ops have been tried, and the run would judge nothing.
    const auto is_compared = [&](const Op* op) {
      return std::ranges::any_of(
          jobs_, [&](const Process& job) { return job.state->progress.tally.ops[op->index].valid > 0; });
    };
    const auto is_begun = [&](const OpPool& ops) { return ops.empty() || std::ranges::any_of(ops, is_compared); };
    return seconds_since(end) >= 0 &&
           (seconds_since(end) >= kSecondsToBegin || std::ranges::all_of(supervision_.owed, is_begun));
  }

  bool stopping() {
    const bool cut_short = interrupted() || (supervision_.fail_fast && target_.has_new_error());
    if (cut_short && !cut_short_) cut_short_ = Clock::now();
    if (!stopping_ && (cut_short || is_time_up())) {
      stopping_ = true;
      if (cut_short) run_.summary().complete = false;
      for (Process& job : jobs_) job.state->must_stop = true;
    }
    return stopping_;
  }

  std::vector<const Channel*> open_channels() const {
    std::vector<const Channel*> channels;
    for (const Process& job : jobs_) {
      if (job.child) channels.push_back(&job.child->channel());
    }
    return channels;
  }

  void answer(Process& job, const std::string& message) {
    JobReport report;
    unpack(message, report);
    for (Diagnosis& diagnosis : report.diagnoses) {
      const bool was_listed = diagnosis.is_only_a_hit() && target_.findings().all()[diagnosis.finding].listed;
      diagnosis.place = target_.file(diagnosis);
      if (!was_listed) log_.push_back(std::move(diagnosis));
    }
    *filed_ = log_.size();
    if (!report.trouble.empty()) run_.could_not(report.trouble);
    for (LastExcuse& excuse : report.excuses) target_.note_excuse(excuse.op, std::move(excuse.text));
    if (report.gives_up) run_.summary().complete = false;
    stopping();
    const auto told = static_cast<std::ptrdiff_t>(std::exchange(job.told, log_.size()));
    job.child.value().channel().send(pack(std::vector(log_.begin() + told, log_.end())));
  }

  void attend(size_t number) {
    Process& job = jobs_[number];
    stopping();
    if (!job.child) return;
    if (wait_for(job.child->channel(), 0)) {
      if (const std::optional<std::string> message = job.child->channel().receive()) return answer(job, *message);
      if (const Ending ending = job.child->wait(); !ending.succeeded) {
        run_.could_not(
            fmt::format("a job died outside the target: {}\n{}", ending.description, job.child->output_tail()));
        run_.summary().complete = false;
      }
    } else if (!cut_short_ || seconds_since(*cut_short_) < kSecondsToStop) {
      return;
    } else if (job.state->is_judging && !target_.has_new_error()) {
      run_.could_not("a divergence was still being judged when the run was stopped");
    }
    job.child.reset();
    work_.tidy(number);
  }

  // No watchdog counts the time in which a process is stopped, so one that stayed so would hold up the run for ever.
  void resume() {
    for (const pid_t pid : resume_stopped_descendants())
      run_.console().warning(fmt::format("process {} of this run was stopped, and has been resumed", pid));
    resumed_ = Clock::now();
  }

  // Ever less often, so that a night's run has about a hundred samples.
  void sample() {
    const auto all = std::make_unique<Tally>();
    for (const Process& job : jobs_) all->add(job.state->progress.tally);
    target_.note_progress({seconds_since(started_), all->calls, all->coverage(), blocks()});
    next_sample_ = 0.1 + (1.1 * seconds_since(started_));
  }

  int64_t blocks() const { return work_.blocks() != nullptr ? static_cast<int64_t>(work_.blocks()->count) : 0; }

  void show_progress() {
    int64_t calls = 0;
    for (const Process& job : jobs_) calls += job.state->progress.tally.calls;
    const double seconds = seconds_since(started_);
    run_.console().progress(fmt::format("{}: {}, {} calls ({}/s), {}{} new, {} known", target_.setup().target->name,
                                        work_.progress(seconds), grouped(calls),
                                        grouped(static_cast<int64_t>(static_cast<double>(calls) / seconds)),
                                        blocks() > 0 ? grouped(blocks()) + " blocks, " : "",
                                        target_.count(FindingStatus::New), target_.count(FindingStatus::Known)));
  }

  TargetRun& target_;
  Run& run_ = target_.run();
  Work& work_;
  Supervision supervision_;
  std::deque<Process> jobs_;
  std::vector<Diagnosis> log_;  // those that changed the list of findings, in order
  Shared<std::atomic<size_t>> filed_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point resumed_ = started_;
  bool stopping_ = false;
  std::optional<Clock::time_point> cut_short_;
  double next_sample_ = 0;
};

}  // namespace

void supervise(TargetRun& target, Work& work, const Supervision& supervision) {
  Supervisor(target, work, supervision).run();
}

}  // namespace stridefuzz
