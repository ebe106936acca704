// A case: a program with names, expectations, and what is known about the finding that it shows.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "reference/program/program.h"

namespace stridefuzz {

inline constexpr int kCaseFormat = 1;

// Beside kMaxRank and Budget::bytes.
inline constexpr size_t kMaxCaseBytes = size_t{16} << 20;
inline constexpr size_t kMaxStatements = 20000;

// From 1; columns count characters.
struct Place {
  int line = 1;
  int column = 1;
};

// Something wrong with what the user gave, which exit code 2 stands for.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class CaseError : public InputError {
 public:
  CaseError(Place where, const std::string& message) : InputError(message), place(where) {}
  Place place;
};

enum class Field : uint8_t { Sizes, Strides, Offset, DType, Aliases, Values, Bytes, Answer, Refused };

inline constexpr std::string_view kFieldNames[] = {"sizes",  "strides", "offset", "dtype",  "aliases",
                                                   "values", "nbytes",  "value",  "refused"};

// What must hold when the program has ended. A NaN among Values stands for a cell that is not checked.
// Refused holds an ErrorClass as an integer, or None.
struct Expectation {
  Ref subject;
  Field field = Field::Sizes;
  Arg value;
  Place place;
};

inline constexpr std::string_view kFromReport = "a bug report";

// The `key: text` lines of a saved finding. Any may be empty.
struct Labels {
  std::string finding;
  std::string target;
  std::string host;   // "libtorch" or "python", for a target that differs between them
  std::string layer;  // the lowest one that diverges, for a target that has layers
  std::string batch;  // for a finding that shows only in a batch: the calls, from 0, at which further programs start
  std::string signature;
  std::string observed;
  std::string seen;     // the release on which it was found
  std::string against;  // the baseline that does not show it
  std::string releases;
  std::string reason;
  std::string upstream;
  std::string script;  // the form of the reproducer that has been seen to fail
  std::string cause;   // in words, if the signature says too little
  std::string origin;  // kFromReport, if it was made from a bug report that nobody has vouched for
  std::string about;   // the aspect and the tensor that diverge
  std::string rate;    // "3 of 100 runs", if it diverges only on some
  std::string cpu;     // a flag of /proc/cpuinfo without which it cannot show
  std::string device;  // the --device with which it was found
  bool operator==(const Labels&) const = default;
};

inline constexpr std::pair<std::string_view, std::string Labels::*> kLabelKeys[] = {
    {"finding", &Labels::finding}, {"target", &Labels::target},       {"host", &Labels::host},
    {"layer", &Labels::layer},     {"signature", &Labels::signature}, {"observed", &Labels::observed},
    {"about", &Labels::about},     {"seen", &Labels::seen},           {"releases", &Labels::releases},
    {"reason", &Labels::reason},   {"upstream", &Labels::upstream},   {"batch", &Labels::batch},
    {"against", &Labels::against}, {"script", &Labels::script},       {"cause", &Labels::cause},
    {"origin", &Labels::origin},   {"rate", &Labels::rate},           {"cpu", &Labels::cpu},
    {"device", &Labels::device}};

struct Case {
  Program program;
  Labels labels;
  std::vector<Expectation> expectations;
  std::map<Ref, std::string> names;  // the rest are made up for printing
  std::vector<Place> places;         // of each call, if it was read from text
};

}  // namespace stridefuzz
