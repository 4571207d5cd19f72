// Brings the loops of one nest in line with a buffer's dimensions, or with those of another nest.
#pragma once

#include "codegen/graph/nest.h"

namespace gridmark::codegen {

// One dimension of a flat buffer.
struct Digit {
  int64_t size = 1;
  int64_t stride = 1;
};

// The dimensions that these loops make of `position`.
SmallVector<Digit> DigitsOf(const Nest& nest, const Linear& position, ArrayRef<int> loops);

// The dimensions of a buffer of `count` elements around one of them: outside, itself, inside.
SmallVector<Digit> DigitsAround(const Digit& middle, int64_t count);

// The coordinates of `position` along dimensions that do not overlap. Splits the loops that cross
// from one into the next. Nothing if the coordinates are not linear even then.
std::optional<SmallVector<Linear>> Decompose(Nest& nest, Linear position, ArrayRef<Digit> digits);

// The step of `producer`, which writes a whole buffer, at the iteration that wrote what `reader`
// reads there at `position`, and in terms of the reader's loops. Those may be split, as above.
std::optional<Step> StepBehind(const Nest& producer, Nest& reader, const Linear& position);

// Redirects a nest's accesses to `buffer`, whose dimensions are `digits`, to `place`. That has a
// stride for each digit. False if one of them is not linear there, which leaves the nest spoilt.
bool Relocate(Nest& nest, int buffer, ArrayRef<Digit> digits, const Access& place);

// The steps of two nests under one list of loops: the shared ones, then those that only the first
// had, then those that only the second had. A shared loop is reduced if it was in either.
struct Joined {
  Nest nest;
  bool second_has_own_loops = false;
};

// Pairs the loops so that `written`, of the first nest, and `read`, of the second, become equal.
// Nothing unless both visit the same elements.
std::optional<Joined> Join(Nest first, Linear written, Nest second, Linear read);

}  // namespace gridmark::codegen
