#include "harness/worker/target_files.h"

#include "harness/os/files.h"
#include "harness/program/case.h"
#include "harness/worker/wire.h"

namespace stridefuzz {
namespace {

Json ask(const Python& python, const std::vector<std::string>& files, const std::vector<std::string>& modules) {
  const PythonProcess process({python.executable}, "declarations", {});
  process.child().channel().send(Message{{{"files", files}, {"modules", modules}}}.pack());
  Json reply = first_reply(process.child().channel(), &process.child(), python.executable + " does not start").json;
  if (reply.contains("bad")) throw InputError(reply["bad"].get<std::string>());
  return reply;
}

}  // namespace

std::vector<const Target*> take_out_targets(std::vector<std::string>& files, const Python& python) {
  std::vector<std::string> likely;
  std::ranges::copy_if(files, std::back_inserter(likely), [](const std::string& file) {
    return file.ends_with(".py") && read_file(file).find("STRIDEFUZZ_TARGET") != std::string::npos;
  });
  std::vector<const Target*> added;
  Json described = likely.empty() ? Json::array() : ask(python, likely, {}).at("targets");
  for (size_t i = 0; i < likely.size(); ++i) {
    if (described[i].is_null()) continue;
    described[i]["file"] = likely[i];
    added.push_back(&add_target(described[i].dump()));
    std::erase(files, likely[i]);
  }
  return added;
}

std::vector<const Target*> installed_targets(const Python& python) {
  std::vector<const Target*> targets = all_targets();
  std::vector<std::string> modules;
  for (const Target* target : targets) {
    for (const auto& [module, how] : target->needs) modules.push_back(module);
  }
  const std::vector<std::string> missing = ask(python, {}, modules).at("missing");
  std::erase_if(targets, [&](const Target* target) {
    return target->is_pattern() ||
           std::ranges::any_of(missing, [&](const std::string& module) { return target->needs.contains(module); });
  });
  return targets;
}

}  // namespace stridefuzz
