#include <cstdio>

#include "reference/layouts.h"

int main() {
  stridefuzz::Layouts layouts;
  const auto x = layouts.input({.sizes = {2, 1, 3}, .strides = {1, 7, 4}});
  const auto y = layouts.call("add.Scalar", {x, stridefuzz::Scalar::of_int(1)});
  for (const long stride : layouts.tensor(y).strides) std::printf("%ld ", stride);  // 1 6 2
}
