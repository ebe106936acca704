#include "harness/report/run_folder.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "harness/os/files.h"
#include "harness/program/case.h"
#include "harness/program/encoding.h"
#include "harness/report/causes.h"
#include "harness/report/summary.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

void check_contents(RunFolder& run) {
  if (run.summary.at("format").get<int>() > kSummaryFormat)
    throw InputError("its summary comes from a newer stridefuzz");
  for (const Document& target : run.summary.at("targets")) {
    for (const char* key : {"name", "torch"}) target.at(key).get<std::string>();
    for (const char* key : {"programs", "calls", "skipped"}) target.at(key).get<int64_t>();
    coverage_of(target);
  }
  for (Document& finding : run.summary.at("findings")) {
    for (const char* key : {"id", "target", "kind", "level", "status"}) finding.at(key).get<std::string>();
    for (const Document* file : files_of(finding)) {
      const fs::path name = file->get<std::string>();
      if (name.parent_path() != "findings") throw InputError(fmt::format("{} lies outside findings/", name.string()));
      if (!fs::is_regular_file(run.path / name) || fs::file_size(run.path / name) == 0)
        throw InputError(name.string() + " is missing or empty");
    }
  }
}

// The runs that a folder stands for. A shard that was run twice is the same run.
Document parts_of(const Document& summary) {
  if (summary.contains("parts")) return summary["parts"];
  Document part{{"command", summary.value("command", "")}, {"seed", summary.at("seed")}};
  for (const Document& target : summary["targets"]) part["targets"].push_back({target["name"], target["torch"]});
  if (summary.contains("shard")) {
    part["shard"] = summary["shard"];
  } else {
    part["digest"] = stable_hash(summary.dump());
  }
  return Document::array({part});
}

void name_missing_shards(const std::set<Document>& parts, std::vector<std::string>& troubles) {
  std::map<std::pair<std::string, int>, std::set<int>> present;
  for (const Document& part : parts) {
    if (part.contains("shard"))
      present[{part["command"], part["shard"].at("count")}].insert(part["shard"].at("index").get<int>());
  }
  for (const auto& [work, indices] : present) {
    for (int index = 1; index <= work.second; ++index) {
      if (!indices.contains(index))
        troubles.push_back(fmt::format("shard {}/{} of the {} is missing", index, work.second, work.first));
    }
  }
}

// Numbers add up, at any depth; of anything else the first stays.
void add_counts(Document& sum, const Document& more) {
  for (const auto& [key, value] : more.items()) {
    if (!sum.contains(key)) {
      sum[key] = value;
    } else if (value.is_object()) {
      add_counts(sum[key], value);
    } else if (value.is_number_integer()) {
      sum[key] = sum[key].get<int64_t>() + value.get<int64_t>();
    }
  }
}

Document* find_twin(Document& list, const Document& item, std::initializer_list<const char*> keys) {
  for (Document& other : list) {
    if (std::all_of(keys.begin(), keys.end(),
                    [&](const char* key) { return other.value(key, "") == item.value(key, ""); }))
      return &other;
  }
  return nullptr;
}

void add_target(Document& targets, Document target) {
  Document timeline = target.value("timeline", Document::array());
  Document* sum = find_twin(targets, target, {"name", "torch", "host"});
  if (sum == nullptr) return targets.push_back(std::move(target));
  std::set<std::string> chosen = coverage_of(*sum).chosen;
  chosen.merge(coverage_of(target).chosen);
  // Two runs reach mostly the same blocks, so their counts are not added.
  const int64_t blocks = std::max(sum->value("blocks", int64_t{0}), target.value("blocks", int64_t{0}));
  add_counts(*sum, target);
  (*sum)["blocks"] = blocks;
  if (!chosen.empty()) {
    (*sum)["coverage"]["ops"] = chosen;
    (*sum)["coverage"] = coverage_json(coverage_of(*sum));
  }
  Document& earlier = (*sum)["timeline"];
  const double start = earlier.empty() ? 0 : earlier.back().value("seconds", 0.0);
  for (Document& sample : timeline) {
    sample["seconds"] = start + sample.value("seconds", 0.0);
    earlier.push_back(std::move(sample));
  }
}

int urgency(const Document& finding) {
  static const std::map<std::string, int> by_status{{"new", 3}, {"known", 2}, {"flaky", 1}};
  const auto found = by_status.find(finding["status"]);
  return (found == by_status.end() ? 0 : 2 * found->second) + (finding["level"] == "error" ? 1 : 0);
}

void add_finding(Document& findings, Document finding) {
  Document* kept = find_twin(findings, finding, {"id", "target", "torch"});
  if (kept == nullptr) return findings.push_back(std::move(finding));
  if (urgency(finding) > urgency(*kept)) std::swap(finding, *kept);
  (*kept)["hits"] = kept->value("hits", int64_t{0}) + finding.value("hits", int64_t{0});
  for (const Document& signature : finding["signatures"]) {
    const auto is_same = [&](const Document& other) {
      return other["signature"] == signature["signature"] && other.value("calls", "") == signature.value("calls", "");
    };
    if (std::ranges::none_of((*kept)["signatures"], is_same)) (*kept)["signatures"].push_back(signature);
  }
  for (const char* key : {"ops", "callers", "aliases"}) {
    auto names = kept->value(key, std::set<std::string>{});
    names.merge(finding.value(key, std::set<std::string>{}));
    (*kept)[key] = names;
  }
}

bool is_present(const Document& finding) { return finding["status"] == "new" || finding["status"] == "known"; }

}  // namespace

std::vector<Document*> files_of(Document& finding) {
  std::vector<Document*> files{&finding.at("case"), &finding.at("python")};
  if (finding.contains("issue")) files.push_back(&finding["issue"]);
  for (Document& signature : finding.at("signatures"))
    files.insert(files.end(), {&signature.at("case"), &signature.at("python")});
  return files;
}

RunFolder load_run_folder(const fs::path& path, bool may_be_earlier) {
  try {
    RunFolder run{path.filename() == kSummaryName ? path.parent_path() : path, {}};
    const bool is_earlier =
        may_be_earlier && !fs::exists(run.path / kSummaryName) && fs::exists(run.path / kEarlierSummaryName);
    run.summary = Document::parse(read_file(run.path / (is_earlier ? kEarlierSummaryName : kSummaryName)));
    check_contents(run);
    unite({&run, 1});  // reads every other key, so that damage shows while the folder can still be named
    return run;
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} is no sound run folder: {}", path.string(), error.what()));
  }
}

std::vector<RunFolder> load_run_folders(std::span<const fs::path> paths, std::vector<std::string>& troubles) {
  // Of two copies of a run, the larger or the finished one is kept.
  std::multimap<std::tuple<int64_t, bool, int64_t, std::string>, RunFolder> sorted;
  for (const fs::path& path : paths) {
    try {
      RunFolder run = load_run_folder(path);
      const Document& summary = run.summary;
      const std::tuple key{-std::ssize(parts_of(summary)), !summary.value("complete", true),
                           summary.value("started", int64_t{0}), summary.dump()};
      sorted.emplace(key, std::move(run));
    } catch (const InputError& error) {
      troubles.emplace_back(error.what());
    }
  }
  std::vector<RunFolder> runs;
  std::set<Document> seen;
  for (auto& [key, run] : sorted) {
    const Document parts = parts_of(run.summary);
    const auto repeated =
        std::count_if(parts.begin(), parts.end(), [&](const Document& part) { return seen.contains(part); });
    if (repeated == std::ssize(parts)) continue;
    if (repeated > 0)
      troubles.push_back(run.path.string() + " shares runs with another folder, so those are counted twice");
    if (!run.summary.value("complete", true)) troubles.push_back(run.path.string() + " stopped early");
    seen.insert(parts.begin(), parts.end());
    runs.push_back(std::move(run));
  }
  name_missing_shards(seen, troubles);
  return runs;
}

Document unite(std::span<const RunFolder> runs) {
  Document united{{"format", kSummaryFormat},
                  {"command", "merge"},
                  {"seed", runs.empty() ? Document(0) : runs.front().summary["seed"]},
                  {"complete", true},
                  {"seconds", 0.0},
                  {"cpu_seconds", 0.0},
                  {"peak_job_bytes", 0},
                  {"started", runs.empty() ? 0 : runs.front().summary.value("started", int64_t{0})},
                  {"strict", false},
                  {"troubles", Document::array()},
                  {"parts", Document::array()},
                  {"targets", Document::array()},
                  {"findings", Document::array()}};
  for (const RunFolder& run : runs) {
    const Document& summary = run.summary;
    united["complete"] = united["complete"] && summary.value("complete", true);
    united["strict"] = united["strict"] || summary.value("strict", false);
    for (const char* key : {"seconds", "cpu_seconds"})
      united[key] = united[key].get<double>() + summary.value(key, 0.0);
    united["peak_job_bytes"] =
        std::max(united["peak_job_bytes"].get<int64_t>(), summary.value("peak_job_bytes", int64_t{0}));
    if (runs.size() == 1 && summary.contains("since_baseline")) united["since_baseline"] = summary["since_baseline"];
    // A shard that an earlier merge missed may be here now, so missing shards are worked out afresh.
    for (const Document& trouble : summary.value("troubles", Document::array())) {
      if (!trouble.get<std::string>().starts_with("shard ")) united["troubles"].push_back(trouble);
    }
    for (const Document& part : parts_of(summary)) united["parts"].push_back(part);
    for (const Document& target : summary["targets"]) add_target(united["targets"], target);
    for (Document finding : summary["findings"]) {
      for (Document* file : files_of(finding)) *file = (run.path / file->get<std::string>()).string();
      add_finding(united["findings"], std::move(finding));
    }
  }
  Document& findings = united["findings"];
  std::stable_sort(findings.begin(), findings.end(), [](const Document& a, const Document& b) {
    return std::tie(a["target"], a["id"]) < std::tie(b["target"], b["id"]);
  });
  return united;
}

Files gather_files(Document& summary) {
  Files contents;
  std::map<std::string, int> cases_by_id;
  for (Document& finding : summary["findings"]) {
    const std::string id =
        fs::path(finding["case"].get<std::string>()).filename().string().starts_with(finding["id"].get<std::string>())
            ? finding["id"].get<std::string>()
            : "finding";
    std::map<fs::path, std::string> stems;  // by source, without its extension
    for (Document* file : files_of(finding)) {
      const fs::path source = file->get<std::string>();
      const bool is_issue = source.extension() == ".md";
      std::string& stem =
          stems[is_issue ? fs::path(finding["case"].get<std::string>()) : fs::path(source).replace_extension()];
      if (is_issue) stem = fs::path(finding["case"].get<std::string>()).stem();
      if (stem.empty()) stem = ++cases_by_id[id] == 1 ? id : fmt::format("{}.{}", id, cases_by_id[id]);
      const fs::path name = fs::path("findings") / (stem + source.extension().string());
      contents[name] = read_file(source);
      *file = name.string();
    }
  }
  return contents;
}

void write_run_folder(Document summary, const Files& files, OutFolder& folder) {
  for (const auto& [name, text] : files) folder.write(name, text);
  list_causes(summary);
  folder.write(kSummaryName, summary.dump(1, ' ', false, Document::error_handler_t::replace) + "\n");
}

bool fails_run(const Document& finding, bool strict) {
  return finding["status"] == "new" && (strict || finding["level"] == "error");
}

void compare_with_baseline(Document& summary, const Document& baseline) {
  Document before = baseline["findings"];
  Document changes{{"new", Document::array()}, {"still", Document::array()}, {"fixed", Document::array()}};
  for (const Document& finding : summary["findings"]) {
    const Document* earlier = find_twin(before, finding, {"id", "target"});
    for (const Document& alias : finding.value("aliases", Document::array())) {
      if (earlier == nullptr)
        earlier = find_twin(before, {{"id", alias}, {"target", finding["target"]}}, {"id", "target"});
    }
    const bool was_present = earlier != nullptr && is_present(*earlier);
    if (is_present(finding)) changes[was_present ? "still" : "new"].push_back(finding["id"]);
    if (was_present && finding["status"] == "fixed") changes["fixed"].push_back(finding["id"]);
  }
  summary["since_baseline"] = changes;
}

}  // namespace stridefuzz
