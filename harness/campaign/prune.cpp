#include "harness/campaign/prune.h"

#include <fmt/format.h>

#include <map>
#include <regex>
#include <set>
#include <utility>

#include "harness/campaign/evolving.h"
#include "harness/campaign/fuzzer.h"
#include "harness/os/child.h"
#include "harness/os/files.h"
#include "harness/program/encoding.h"

namespace stridefuzz {

namespace fs = std::filesystem;

ExitCode prune(const fs::path& corpus) {
  if (!fs::is_directory(corpus)) throw InputError(fmt::format("--corpus {}: there is no such folder", corpus.string()));
  const Evolving evolving(corpus, true);
  const size_t before = count_files(evolving.inputs());
  const fs::path kept = evolving.scratch("kept");
  const fs::path control = evolving.scratch("control");
  Child merge([&](Channel& channel) {
    std::vector<std::string> command = fuzzer_command();
    // libFuzzer runs itself again through a shell, unquoted, so no path of the user's may appear in the command.
    fs::create_symlink(std::exchange(command[0], "./fuzzer"), control / "fuzzer");
    command.insert(command.end(), {"-merge=1", "-merge_control_file=merge", fs::relative(kept, control),
                                   fs::relative(evolving.inputs(), control)});
    fs::current_path(control);
    execute(command, {{"STRIDEFUZZ_TARGET", "none"}, {"STRIDEFUZZ_LOAD", ""}, {"STRIDEFUZZ_OPS", ""}}, channel);
  });
  const Ending ending = merge.wait();
  evolving.discard(control);

  // libFuzzer ignores failed writes, so on a full disk its choice would lack inputs that matter.
  std::set<fs::path> chosen;
  bool whole = ending.succeeded && fs::space(corpus).available > 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(kept)) {
    chosen.insert(entry.path().filename());
    whole = whole && entry.file_size() > 0;
  }
  evolving.take_in(kept);
  if (!whole)
    throw std::runtime_error(fmt::format("libFuzzer's merge did not finish ({}), so nothing was removed\n{}",
                                         ending.description, merge.output_tail()));
  // The chosen ones are in place before anything goes.
  const std::regex of_an_input("[0-9a-f]{40}|seed-[0-9a-f]{8}");
  std::map<const Op*, std::set<std::pair<size_t, fs::path>>> without_rules;  // by their last op, the smallest first
  for (const fs::directory_entry& entry : fs::directory_iterator(evolving.inputs())) {
    const fs::path name = entry.path().filename();
    Program program;
    // An input that cannot be read here may call an op that --load brings.
    if (!is_plain_file(entry) || !std::regex_match(name.string(), of_an_input) || chosen.contains(name) ||
        !decode_program(read_file(entry), program))
      continue;
    if (has_unruled_op(program)) without_rules[program.calls.back().op].emplace(entry.file_size(), entry);
    if (!has_unruled_op(program)) fs::remove(entry);
  }
  // The reference cannot tell what these reach.
  constexpr size_t kKeptOfAnOp = 16;
  for (const auto& [op, inputs] : without_rules) {
    for (auto each = std::next(inputs.begin(), std::min(kKeptOfAnOp, inputs.size())); each != inputs.end(); ++each)
      fs::remove(each->second);
  }
  fmt::print("kept {} of {} inputs\n", grouped(static_cast<int64_t>(count_files(evolving.inputs()))),
             grouped(static_cast<int64_t>(before)));
  return kNothingNew;
}

}  // namespace stridefuzz
