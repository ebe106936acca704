#include "harness/program/encoding.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/generate/mutator.h"
#include "harness/program/printer.h"

namespace stridefuzz {
namespace {

TEST(Encoding, ReadsBackWhatItWroteAndNothingShorter) {
  Mutator mutator(all_callable_ops());
  Program decoded;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Program& program = mutator.generate(seed, 4);
    const std::string bytes = encode_program(program);
    ASSERT_TRUE(decode_program(bytes, decoded));
    ASSERT_TRUE(decoded == program);
    for (size_t size = 0; size < bytes.size(); ++size) ASSERT_FALSE(decode_program(bytes.substr(0, size), decoded));
  }
}

TEST(Encoding, KeepsTheFormOfTheReturn) {
  Program program = Mutator(all_callable_ops()).generate(1, 4);
  program.returned = {{1, 0}};
  Program decoded;
  for (const bool as_list : {true, false}) {
    program.returns_list = as_list;
    ASSERT_TRUE(decode_program(encode_program(program), decoded));
    EXPECT_EQ(decoded.returns_list, as_list);
  }
}

// Users' corpora hold bytes like these.
TEST(Encoding, StillReadsFormat1) {
  const std::string bytes(
      "\x89\x53\x46\x01\x06\xcc\xe9\xd4\x1c\x04\x10\x10\x06\x06\xf6\xbd\xc3\x9d\x1f\x06\x02\x00\x00"
      "\x08\x02\x06\x08\x02\x02\x98\xed\xbc\xff\x07\x06\x02\x02\x00\x06\x00\x06\x01\x00",
      43);
  Program program;
  ASSERT_TRUE(decode_program(bytes, program));
  EXPECT_EQ(print_program(program),
            "stridefuzz 1\ns = storage(float32, 3)\nx = input(s, sizes=[3], strides=[1])\nslice(x, 0, -1)\n");
}

TEST(Encoding, NoTwoOpsShareAHash) {
  std::set<uint32_t> hashes;
  for (const Op& op : all_ops()) EXPECT_TRUE(hashes.insert(stable_hash(op.name)).second) << op.name;
}

}  // namespace
}  // namespace stridefuzz
