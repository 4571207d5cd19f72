#include "codegen/lower/assign_memory.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gridmark::codegen {
namespace {

// Takes the smallest free buffer that is large enough, or else grows the largest.
int Place(const Buffer& buffer, std::set<int>& free, std::vector<Buffer>& placed) {
  const auto rank = [&](int index) {
    const int64_t spare = placed[index].ElementCount() - buffer.ElementCount();
    return std::tuple(placed[index].type != buffer.type, spare < 0, std::abs(spare));
  };
  const auto best = std::ranges::min_element(free, {}, rank);
  if (buffer.role != BufferRole::kScratch || best == free.end() ||
      placed[*best].type != buffer.type) {
    placed.push_back(buffer);
    return std::ssize(placed) - 1;
  }
  const int index = free.extract(best).value();
  if (placed[index].ElementCount() < buffer.ElementCount()) placed[index].shape = buffer.shape;
  return index;
}

}  // namespace

Executable AssignMemory(const std::vector<Buffer>& buffers, std::vector<Launch> launches) {
  Executable executable;
  for (const bool setup : {true, false}) {
    std::ranges::copy_if(launches, std::back_inserter(executable.launches),
                         [&](const Launch& launch) { return launch.setup == setup; });
  }
  // What passes from the set-up to the timed launches must outlast them all.
  std::map<int, const Launch*> last_use;
  std::set<int> lasting;
  for (const Launch& launch : executable.launches) {
    for (const KernelArgument& argument : launch.arguments) {
      const Launch* earlier = std::exchange(last_use[argument.buffer], &launch);
      if (earlier != nullptr && earlier->setup != launch.setup) lasting.insert(argument.buffer);
    }
  }

  std::map<int, int> places;
  std::set<int> free;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (IsInterface(buffers[i])) places[i] = Place(buffers[i], free, executable.buffers);
  }
  for (Buffer& buffer : executable.buffers) {
    if (buffer.copy_of) buffer.copy_of = places.at(*buffer.copy_of);
  }
  for (Launch& launch : executable.launches) {
    std::set<int> released;
    for (KernelArgument& argument : launch.arguments) {
      const int index = argument.buffer;
      if (!places.contains(index)) places[index] = Place(buffers[index], free, executable.buffers);
      argument.buffer = places[index];
      if (buffers[index].role == BufferRole::kScratch && last_use[index] == &launch &&
          !lasting.contains(index)) {
        released.insert(argument.buffer);
      }
    }
    free.merge(released);
  }
  return executable;
}

}  // namespace gridmark::codegen
