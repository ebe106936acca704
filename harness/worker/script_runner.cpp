#include "harness/worker/script_runner.h"

#include "harness/os/interrupt.h"
#include "harness/os/watchdog.h"
#include "harness/worker/wire.h"

namespace stridefuzz {

ScriptEnding run_script(const Setup& setup, const std::string& script, double seconds, const Question& question) {
  using How = ScriptEnding::How;
  const Channel server = connect_to(setup.worker_fd, Peer::Server);
  server.send(
      Message{{{"script", script}, {"layer", question.layer}, {"op", question.op}, {"without", question.without}}}
          .pack());
  for (const Clock::time_point start = Clock::now(); !wait_for(server, 100);) {
    if (interrupted()) throw TargetError("interrupted");
    if (seconds_since(start) > seconds) return {How::Hangs};
  }
  const Json reply = first_reply(server, nullptr, "a script cannot be run").json;
  if (reply.contains("died")) return {How::Dies};
  if (!reply.contains("refusal")) return {.place = reply.at("place")};
  const Json& error = reply["refusal"];
  return {reply.at("is_check") ? How::Fails : How::Raises, error.at("types").at(0), error.at("message"),
          error.at("site"), reply.at("place")};
}

}  // namespace stridefuzz
