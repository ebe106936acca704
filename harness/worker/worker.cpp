#include "harness/worker/worker.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "harness/os/files.h"
#include "harness/worker/sandbox.h"
#include "harness/worker/wire.h"

namespace stridefuzz {

Worker::Worker(const Python& python, const Setup& setup, int hub_fd)
    : failure_(fmt::format("the target {} does not start under {}", setup.target->name, python.executable)) {
  const Target& target = *setup.target;
  const std::vector<std::string>& libraries = setup.libraries;
  const std::string guard_pages = executable_folder() / "libguard_pages.so";
  std::vector<std::string> files = libraries;
  files.push_back(guard_pages);
  // The caller's own process cannot be confined.
  if (hub_fd < 0 || python.code == Code::Reports)
    hub_fd = process_
                 .emplace(python, "worker.hub",
                          PythonProcess::Needs{.files = files,
                                               .compiles = target.vectorizes,
                                               .only_cpu = libraries.empty() && setup.device.empty() &&
                                                           !target.is_named_by_user() && target.needs.empty()})
                 .child()
                 .channel()
                 .fd();
  inherited_ = Descriptor(dup(hub_fd));
  Json ops = Json::array();
  for (const Op* op : all_callable_ops()) {
    if (op->family != Family::Storage && op->family != Family::Query) ops.push_back(op->name);
  }
  const Message request{
      {{"libraries", libraries},
       {"ops", ops},
       {"guard_pages", guard_pages},
       {"most_growth", kMostGrowthBytes},
       {"room_of_large_programs", 4 * Budget{}.bytes},
       {"traces", target.style == Style::Whole || (!target.source.empty() && !target.name.starts_with("device:"))},
       {"probes", target.vectorizes ? cache_folder() / "inductor" : ""},
       {"recipe", recipe_of(target)},
       {"file", target.file},
       {"needs", target.needs},
       // A device that has been set up cannot be used in a fork.
       {"imports_early", !is_a_device(target)},
       {"warm_up", target.warms_up}}};
  start_ = connect_to(hub_fd, Peer::Hub);
  start_.send(request.pack());
}

// The hub gets a moment to collect its forks, whose CPU time would otherwise be lost.
Worker::~Worker() {
  constexpr int kMillisecondsToEnd = 1000;
  if (process_ && shutdown(inherited_.get(), SHUT_WR) == 0) wait_for(process_->child().channel(), kMillisecondsToEnd);
}

void Worker::await(Setup& setup) {
  const Json reply = first_reply(start_, process_ ? &process_->child() : nullptr, failure_).json;
  setup.release = reply.at("torch");
  setup.folder = reply.at("folder");
  setup.instruction_set = reply.at("isa");
  setup.why_no_lines = reply.at("why_unwatchable");
  setup.declared_unsupported = reply.at("declared");
  setup.worker_fd = inherited_.get();
}

}  // namespace stridefuzz
