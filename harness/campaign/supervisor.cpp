#include "harness/campaign/supervisor.h"

#include <fmt/format.h>

#include <deque>
#include <utility>

#include "harness/campaign/job_link.h"
#include "harness/system/interrupt.h"

namespace stridefuzz {
namespace {

constexpr int kPollMilliseconds = 25;
constexpr int64_t kMostJobBytes = int64_t{1} << 30;
constexpr double kSecondsToStop = 1;
constexpr int kDeathsOutsideTarget = 3;

struct Job {
  size_t number = 0;
  Shared<Slot> slot;
  std::optional<Child> child;
  std::optional<Watchdog> watchdog;
  int64_t last_heartbeat = 0;
  std::optional<int64_t> settled_bytes;  // what the process holds once it runs programs
  int deaths_outside_target = 0;         // in a row
};

class Supervisor {
 public:
  Supervisor(Trial& trial, Work& work, const Supervision& supervision)
      : trial_(trial), work_(work), supervision_(supervision), jobs_(supervision.jobs) {}

  void run() {
    for (size_t i = 0; i < jobs_.size(); ++i) jobs_[i].number = i;
    for (Job& job : jobs_) start(job);
    for (std::vector<const Channel*> channels; !(channels = open_channels()).empty();) {
      wait_for_any(channels, kPollMilliseconds);
      for (Job& job : jobs_) attend(job);
      if (seconds_since(started_) >= next_sample_) sample();
      if (trial_.run().console().wants_progress()) show_progress();
    }
    sample();
    trial_.run().console().end_progress();
    for (Job& job : jobs_) trial_.collect(*job.slot);
  }

 private:
  bool cut_short() const { return interrupted() || (supervision_.fail_fast && trial_.has_new_error()); }

  bool stopping() {
    if (!stop_asked_ && (cut_short() || (supervision_.seconds && seconds_since(started_) >= *supervision_.seconds))) {
      stop_asked_ = Clock::now();
      if (cut_short()) trial_.run().summary().complete = false;
      for (Job& job : jobs_) job.slot->must_stop = true;
    }
    return stop_asked_.has_value();
  }

  std::vector<const Channel*> open_channels() const {
    std::vector<const Channel*> channels;
    for (const Job& job : jobs_) {
      if (job.child) channels.push_back(&job.child->channel());
    }
    return channels;
  }

  void start(Job& job) {
    if (stopping()) return;
    job.slot->in_target = false;
    job.settled_bytes.reset();
    work_.prepare(job.number, *job.slot);
    job.child.emplace([&](Channel& channel) { work_.perform(job.number, job.slot, channel); });
    job.watchdog.emplace(job.child->pid());
  }

  void end(Job& job) {
    job.child.reset();
    work_.tidy(job.number);
  }

  void attend(Job& job) {
    stopping();
    if (!job.child) return;
    if (!wait_for(job.child->channel(), 0)) return watch(job);
    if (const std::optional<std::string> message = job.child->channel().receive()) {
      const Report report = unpack_report(*message);
      if (report.diagnosis) {
        if (!cut_short()) trial_.report(*report.diagnosis, report.hit);
        return job.child->channel().send("");
      }
      if (!cut_short()) trial_.report(report.program, report.divergence, report.recognized);
      stopping();
      if (report.divergence.kind != Kind::OutOfBounds || report.divergence.half_done)
        return job.child->channel().send("");
      // The job's heap may be corrupt now.
      end(job);
      return start(job);
    }
    const Ending ending = job.child->wait();
    if (ending.succeeded && !job.slot->in_target) return end(job);
    recover(job, death_by(ending, job.slot->position));
  }

  void watch(Job& job) {
    const Slot& slot = *job.slot;
    Watchdog& watchdog = job.watchdog.value();
    const double stalled = watchdog.sample();
    const bool advanced = std::exchange(job.last_heartbeat, slot.heartbeat) != slot.heartbeat;
    if (advanced || !slot.in_target) watchdog.reset();
    if (advanced) {
      job.deaths_outside_target = 0;
      if (!job.settled_bytes) job.settled_bytes = watchdog.resident_bytes();
      int64_t& peak = trial_.run().summary().peak_job_bytes;
      peak = std::max(peak, watchdog.resident_bytes());
    }
    job.child->discard_old_output();
    if (!advanced && slot.in_target && stalled > trial_.run().options().timeout_seconds)
      return recover(job, hang_at(slot.position));
    // A back end may need much to start with, so what counts then is growth.
    if (slot.in_target &&
        watchdog.resident_bytes() > std::max(kMostJobBytes, job.settled_bytes.value_or(0) + Patience{}.bytes)) {
      return recover(job, runaway_memory_at(slot.position));
    }
    // A job that is stuck in the target is given its time, unless the user wants out: it may be a finding.
    if (stop_asked_ && seconds_since(*stop_asked_) > kSecondsToStop &&
        (!(slot.in_target || slot.watches_itself) || cut_short()))
      end(job);
  }

  void recover(Job& job, Divergence divergence) {
    const std::string output = job.child->output_tail();
    end(job);
    if (job.slot->in_target) {
      const Program program = work_.last_program(*job.slot);
      divergence.position = std::min(divergence.position, program.calls.size() - 1);
      job.slot->tally.count_call(*program.calls[divergence.position].op, 0);
      if (!cut_short()) trial_.report(program, divergence, false);
    } else {
      // Perhaps an earlier call corrupted the heap. There is no program to blame, but it is never passed over in
      // silence.
      trial_.run().could_not(fmt::format("a job died outside the target: {}\n{}", divergence.detail, output));
      if (++job.deaths_outside_target == kDeathsOutsideTarget) {
        trial_.run().summary().complete = false;
        return;
      }
    }
    start(job);
  }

  // Ever less often, so that a night's run has about a hundred samples.
  void sample() {
    const auto all = std::make_unique<Tally>();
    for (const Job& job : jobs_) all->add(job.slot->tally);
    trial_.note_progress({seconds_since(started_), all->calls, all->coverage()});
    next_sample_ = 0.1 + (1.1 * seconds_since(started_));
  }

  void show_progress() {
    int64_t calls = 0;
    for (const Job& job : jobs_) calls += job.slot->tally.calls;
    const double seconds = seconds_since(started_);
    trial_.run().console().progress(fmt::format("{}: {}, {} calls ({}/s), {} new, {} known",
                                                trial_.setup().target->name, work_.progress(seconds), grouped(calls),
                                                grouped(static_cast<int64_t>(static_cast<double>(calls) / seconds)),
                                                trial_.count(FindingStatus::New), trial_.count(FindingStatus::Known)));
  }

  Trial& trial_;
  Work& work_;
  Supervision supervision_;
  std::deque<Job> jobs_;
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> stop_asked_;
  double next_sample_ = 0;
};

}  // namespace

void supervise(Trial& trial, Work& work, const Supervision& supervision) { Supervisor(trial, work, supervision).run(); }

}  // namespace stridefuzz
