#include "harness/worker/sample_recorder.h"

#include <fmt/format.h>

#include <map>
#include <sstream>
#include <thread>

#include "harness/os/embedded.h"
#include "harness/os/files.h"
#include "harness/os/interrupt.h"
#include "harness/program/spelling.h"
#include "harness/trace/exceptions.h"
#include "harness/worker/wire.h"

namespace stridefuzz {
namespace {

// Each of these throws if a case cannot hold the value.
Scalar scalar_from(const Json& json) {
  if (json.is_boolean()) return Scalar::of_bool(json);
  if (json.is_number_integer()) return Scalar::of_int(json);
  if (json.is_object()) return Scalar::of_complex(json.at("re"), json.at("im"));
  return Scalar::of_float(json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>());
}

DType dtype_from(const Json& json) { return dtype_named(json.get<std::string>()).value(); }

Ints ints_from(const Json& json) {
  return json.is_array() ? Ints(json.get<std::vector<int64_t>>()) : Ints{json.get<int64_t>()};
}

Ref operand_from(const Json& json, Sample& sample) {
  if (json.is_null()) return kNoTensor;
  // PyTorch takes a number for a 0-d tensor.
  if (!json.contains("sizes"))
    return sample.add({}, json.is_number_float() ? DType::Float32 : DType::Int64, {scalar_from(json).number()});
  const DType dtype = dtype_from(json.at("dtype"));
  const std::vector<double> parts = json.at("values");
  std::vector<Number> values;
  for (size_t i = 0; i < parts.size(); i += is_complex(dtype) ? 2 : 1)
    values.push_back({parts[i], is_complex(dtype) ? parts.at(i + 1) : 0});
  return sample.add(ints_from(json["sizes"]), dtype, std::move(values));
}

Arg argument_from(const Json& json, const Param& param, Sample& sample) {
  if (json.is_null() && param.role != Role::Device) return None{};
  Refs refs;
  Scalars scalars;
  switch (type_of(param.role)) {
    case ArgType::Ref: return operand_from(json, sample);
    case ArgType::Refs:
      for (const Json& item : json) refs.push_back(operand_from(item, sample));
      return refs;
    case ArgType::Int: return json.get<int64_t>();
    case ArgType::Ints: return ints_from(json);
    case ArgType::Scalar: return scalar_from(json);
    case ArgType::Scalars:
      for (const Json& item : json) scalars.push_back(scalar_from(item));
      return scalars;
    case ArgType::Bool: return json.get<bool>();
    case ArgType::DType: return dtype_from(json);
    case ArgType::MemoryFormat: return enum_named<MemoryFormat>(kMemoryFormatNames, json.get<std::string>()).value();
    case ArgType::Text: return json.get<std::string>();
    case ArgType::Device: return Device{};
    default: return None{};
  }
}

std::optional<Sample> sample_from(const Op& op, std::string_view line) try {
  const Json json = Json::parse(line);
  Sample sample{{&op, {}}};
  for (const Param& param : op.params) {
    const auto given = json.at("args").find(param.name);
    Arg arg = given != json["args"].end() ? argument_from(*given, param, sample) : param.fallback.value();
    if (!param.accepts(arg)) return std::nullopt;
    sample.call.args.push_back(std::move(arg));
  }
  for (const Json& output : json.at("outputs"))
    sample.outputs.push_back({output.at("sizes"), dtype_from(output.at("dtype"))});
  return sample;
} catch (const std::exception&) {
  return std::nullopt;
}

// Its first line is the checksum of the rest. Nothing if it is missing or damaged.
std::optional<std::string> read_cached(const std::filesystem::path& path) try {
  std::string text = read_file(path);
  const std::string checksum = text.substr(0, text.find('\n'));
  text.erase(0, checksum.size() + 1);
  return checksum == checksum_of(text) ? std::optional(std::move(text)) : std::nullopt;
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace

std::string SampleRecorder::record(const std::string& script, std::span<const std::string> libraries) const {
  std::vector<std::string> files(libraries.begin(), libraries.end());
  const Message request{{{"script", script}, {"libraries", files}}};
  if (!script.empty()) files.push_back(script);
  const PythonProcess process(python_, "sampling", {files});
  process.child().channel().send(request.pack());
  return first_reply(process.child().channel(), &process.child(), "it does not run to its end").attached;
}

void SampleRecorder::add_lines(const std::string& text, bool is_of_script) {
  lines_.text += text;
  std::istringstream lines(is_of_script ? text : "");
  for (std::string name, line; std::getline(lines, name, '\t') && std::getline(lines, line);) {
    const Op* op = find_any_op(name);
    if (op != nullptr && !op->has_rule() && std::ranges::count(lines_.of_scripts, op->index) == 0)
      lines_.of_scripts.push_back(op->index);
  }
}

void SampleRecorder::add_opinfo(const std::string& release, const std::function<void(const std::string&)>& say) {
  // libtorch and Python spell one release differently from here on.
  const std::string numbers = release.substr(0, release.find_first_not_of("0123456789."));
  const uint32_t version =
      stable_hash(fmt::format("{} {} {}", python_.executable, numbers, embedded_file("python/stridefuzz/sampling.py")));
  const std::filesystem::path cached = cache_folder() / "samples" / fmt::format("opinfo-{:08x}", version);
  std::error_code unwritable;  // then they are recorded for each run
  std::filesystem::create_directories(cached.parent_path(), unwritable);
  const bool can_keep = access(cached.parent_path().c_str(), W_OK) == 0;
  std::optional<std::string> text = read_cached(cached);
  // Another run may be recording them just now.
  Descriptor lock;
  while (!text && can_keep && !interrupted() &&
         !(lock = try_lock_folder(cached.parent_path(), Lock::Exclusive)).is_open())
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (!text) text = read_cached(cached);
  if (!text) {
    if (std::filesystem::exists(cached, unwritable)) say(fmt::format("{} is damaged", cached.string()));
    say(fmt::format("recording OpInfo's samples, once for PyTorch {}; this takes about a minute", release));
    text = record("", {});
    if (can_keep) write_file_atomically(cached, checksum_of(*text) + "\n" + *text);
  }
  add_lines(*text, false);
}

void SampleRecorder::add_script(const std::filesystem::path& script, std::span<const std::string> libraries) try {
  const std::string text = record(script, libraries);
  if (text.empty()) throw TargetError("it calls no op");
  add_lines(text, true);
} catch (const TargetError& error) {
  throw InputError(fmt::format("--samples {}: {}", script.string(), error.what()));
}

SamplePool sample_pool_for(const OpPool& ops, SampleLines lines, uint64_t seed) {
  const auto text = std::make_shared<const std::string>(std::move(lines.text));
  std::multimap<std::string_view, std::string_view> by_op;
  OpPool of_modules;
  for (std::string_view rest = *text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    by_op.emplace(line.substr(0, line.find('\t')), line.substr(line.find('\t') + 1));
    if (line.ends_with(R"("module": true})")) of_modules.push_back(find_any_op(line.substr(0, line.find('\t'))));
  }
  RecordedSamples recorded{[text, by_op = std::move(by_op)](const Op& op) {
    std::vector<Sample> samples;
    for (auto [each, end] = by_op.equal_range(op.name); each != end; ++each) {
      if (std::optional<Sample> sample = sample_from(op, each->second)) samples.push_back(std::move(*sample));
    }
    return samples;
  }};
  recorded.of_modules = std::move(of_modules);
  for (const size_t op : lines.of_scripts) recorded.of_scripts.push_back(&op_at(op));
  const OpPool pool = with_rule(ops, false);
  OpPool trusting = pool;
  std::erase_if(trusting, [](const Op* op) { return why_only_sampled(*op).empty(); });
  return {pool, trusting, std::move(recorded), seed};
}

}  // namespace stridefuzz
