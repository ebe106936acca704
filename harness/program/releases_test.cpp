#include "harness/program/releases.h"

#include <gtest/gtest.h>

#include "harness/program/case.h"

namespace stridefuzz {
namespace {

TEST(Releases, ABoundCoversItsPatchReleases) {
  EXPECT_TRUE(Releases("2.1..2.14").contains("2.14.1+cpu"));
  EXPECT_TRUE(Releases("2.1 .. 2.14").contains("2.1.0.post103"));
  EXPECT_FALSE(Releases("2.1..2.8").contains("2.14.1"));
  EXPECT_TRUE(Releases("2.14.1..").contains("2.15.0a0"));
  EXPECT_FALSE(Releases("2.14.1..").contains("2.14.0"));
  EXPECT_FALSE(Releases("2.8").contains("2.9.0"));
  EXPECT_TRUE(Releases("").contains("1.0"));
}

TEST(Releases, AMalformedRangeIsAnError) {
  for (const char* text : {"latest", "2.1-2.14", "2.14..2.1"}) EXPECT_THROW(Releases{text}, InputError) << text;
}

}  // namespace
}  // namespace stridefuzz
