#include "codegen/graph/align.h"

namespace gridmark::codegen {
namespace {

// The loop with the least stride above `above`, or -1.
int NextLoop(const Linear& position, int64_t above) {
  int next = -1;
  for (auto [loop, stride] : llvm::enumerate(position.strides)) {
    if (stride > above && (next < 0 || stride < position.strides[next])) next = loop;
  }
  return next;
}

// Moves each loop of `nest` to its place in `places`, among `count` loops.
void Renumber(Nest& nest, ArrayRef<int> places, int count) {
  nest.ForEachLinear([&](Linear& linear) {
    SmallVector<int64_t> strides(count);
    for (size_t i = 0; i < places.size(); ++i) strides[places[i]] = linear.strides[i];
    linear.strides = std::move(strides);
  });
}

// Splits loops until both positions have the same strides and extents. It goes from the innermost
// stride outwards, and at each cuts the longer loop to the length of the shorter. The outer part of
// the cut loop then has the next stride.
bool Refine(Nest& first, Linear& written, Nest& second, Linear& read) {
  for (int64_t stride = 0;;) {
    const int x = NextLoop(written, stride);
    const int y = NextLoop(read, stride);
    if (x < 0 || y < 0) return x == y && first.Extent(written) == second.Extent(read);
    stride = written.strides[x];
    const auto [low, high] = std::minmax(first.loops[x].extent, second.loops[y].extent);
    if (read.strides[y] != stride || high % low != 0) return false;
    const int64_t extent = low;
    if (first.loops[x].extent > extent) first.Split(x, extent, &written);
    if (second.loops[y].extent > extent) second.Split(y, extent, &read);
  }
}

// `linear` with a position in `nest` for each of its own loops.
Linear Substitute(const Linear& linear, ArrayRef<Linear> coordinates, const Nest& nest) {
  Linear position{linear.offset, SmallVector<int64_t>(nest.loops.size())};
  for (auto [coordinate, stride] : llvm::zip_equal(coordinates, linear.strides))
    position.Add(coordinate, stride);
  return position;
}

}  // namespace

SmallVector<Digit> DigitsOf(const Nest& nest, const Linear& position, ArrayRef<int> loops) {
  SmallVector<Digit> digits;
  for (const int loop : loops) digits.push_back({nest.loops[loop].extent, position.strides[loop]});
  return digits;
}

SmallVector<Digit> DigitsAround(const Digit& middle, int64_t count) {
  const int64_t span = middle.size * middle.stride;
  return {{count / span, span}, middle, {middle.stride, 1}};
}

// This takes the place of a division and a remainder at run time. In a buffer of 2 rows and 3
// columns, the position `i` with i < 6 is at the row i / 3 and the column i % 3. Once the loop is
// split into a < 2 and b < 3, the position is `3*a + b`, and the coordinates are just a and b. With
// i < 5 no such split exists.
std::optional<SmallVector<Linear>> Decompose(Nest& nest, Linear position, ArrayRef<Digit> digits) {
  SmallVector<int> order;
  for (auto [i, digit] : llvm::enumerate(digits)) {
    if (digit.size > 1) order.push_back(i);
  }
  llvm::sort(order, [&](int x, int y) { return digits[x].stride > digits[y].stride; });

  // A loop's home is the outermost dimension whose stride is at most its own. If the loop runs past
  // the end of that, it is cut there, and its outer part is looked at next.
  for (size_t loop = 0; loop < nest.loops.size();) {
    const int64_t stride = position.strides[loop];
    const int* home = llvm::find_if(order, [&](int i) { return digits[i].stride <= stride; });
    const int64_t span = home == order.end() ? 0 : digits[*home].size * digits[*home].stride;
    const int64_t extent = nest.loops[loop].extent;
    if (span > stride && span % stride == 0 && extent > span / stride &&
        extent % (span / stride) == 0) {
      nest.Split(loop, span / stride, &position);
    } else {
      ++loop;
    }
  }

  // Long division of the offset and of each stride, outermost dimension first. That is right only
  // if no coordinate carries into the one outside it, which its highest value shows.
  SmallVector<Linear> coordinates(digits.size(), {0, SmallVector<int64_t>(nest.loops.size())});
  for (const int i : order) {
    Linear& coordinate = coordinates[i];
    coordinate.offset = position.offset / digits[i].stride;
    for (auto [own, whole] : llvm::zip_equal(coordinate.strides, position.strides)) {
      own = whole / digits[i].stride;
    }
    position.Add(coordinate, -digits[i].stride);
    if (coordinate.offset < 0 || nest.Highest(coordinate) >= digits[i].size) return std::nullopt;
  }
  if (position.offset != 0 || nest.Extent(position) != 1) return std::nullopt;
  return coordinates;
}

// If the producer is `t[3*i + j] = x[i + 2*j]`, the read `t[3*a + b]` is at i = a and j = b, and
// the step there is `t[3*a + b] = x[a + 2*b]`.
std::optional<Step> StepBehind(const Nest& producer, Nest& reader, const Linear& position) {
  const SmallVector<int> loops = llvm::to_vector(llvm::seq<int>(producer.loops.size()));
  const std::optional<SmallVector<Linear>> coordinates =
      Decompose(reader, position, DigitsOf(producer, producer.steps[0].results[0].at, loops));
  if (!coordinates) return std::nullopt;
  Nest moved = producer;
  moved.ForEachLinear([&](Linear& linear) { linear = Substitute(linear, *coordinates, reader); });
  return moved.steps[0];
}

bool Relocate(Nest& nest, int buffer, ArrayRef<Digit> digits, const Access& place) {
  bool is_linear = true;
  nest.ForEachAccess([&](Access& access) {
    if (access.buffer != buffer) return;
    const auto coordinates =
        access.bounds.empty() ? Decompose(nest, access.at, digits) : std::nullopt;
    is_linear &= coordinates.has_value();
    if (coordinates)
      access = {.buffer = place.buffer, .at = Substitute(place.at, *coordinates, nest)};
  });
  return is_linear;
}

// If the first nest writes `t[i]` with i < 32 and the second reads `t[8*r + c]` with r < 4 and
// c < 8, Refine splits i in the same way. Loops of equal stride are then the same loop.
std::optional<Joined> Join(Nest first, Linear written, Nest second, Linear read) {
  if (written.offset != read.offset || !Refine(first, written, second, read)) return std::nullopt;
  Joined joined;
  SmallVector<Loop>& loops = joined.nest.loops;
  SmallVector<int> first_places(first.loops.size());
  SmallVector<int> second_places(second.loops.size());
  for (size_t i = 0; i < first.loops.size(); ++i) {
    if (written.strides[i] == 0) continue;
    const int match = llvm::find(read.strides, written.strides[i]) - read.strides.begin();
    first_places[i] = second_places[match] = loops.size();
    loops.push_back({first.loops[i].extent, first.loops[i].reduced || second.loops[match].reduced});
  }
  const auto append_rest = [&](const Nest& nest, const Linear& link, SmallVector<int>& places) {
    for (size_t i = 0; i < nest.loops.size(); ++i) {
      if (link.strides[i] != 0) continue;
      places[i] = loops.size();
      loops.push_back(nest.loops[i]);
    }
  };
  append_rest(first, written, first_places);
  append_rest(second, read, second_places);
  joined.second_has_own_loops = llvm::is_contained(read.strides, 0);

  Renumber(first, first_places, loops.size());
  Renumber(second, second_places, loops.size());
  for (Nest* part : {&first, &second}) {
    llvm::move(part->steps, std::back_inserter(joined.nest.steps));
    joined.nest.gathers.merge(part->gathers);
    joined.nest.unstored.merge(part->unstored);
  }
  return joined;
}

}  // namespace gridmark::codegen
