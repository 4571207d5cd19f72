// A convolution is multiplied as a matrix whose rows are windows, and whose k runs over the taps
// and the channels. A kernel reads rows in vectors of 16 bytes, and only the channels of one pixel
// can make such a vector: with NCHW, a run along k ends after a window's width. So images should
// have their channels last, and an operand that has not is copied before each use.
//
// Only temporaries can be reordered, as the model fixes its arguments and results. A wish names the
// dimension of a buffer that should be innermost. It starts at each convolution's image and result,
// and spreads to the other buffers of each node that uses one, along the loop that counts the
// channels. The first wish for a buffer stands. Positions are only strides, so granting a wish
// rewrites the buffer's accesses and adds no node.
#include <deque>

#include "codegen/graph/align.h"
#include "codegen/graph/match_matmul.h"
#include "codegen/graph/new_steps.h"
#include "codegen/hardware.h"
#include "codegen/simplify/simplify.h"

namespace gridmark::codegen {
namespace {

// With fewer, a pixel of 16-bit elements is less than one vector of 16 bytes, and its place in
// memory does not matter.
constexpr int64_t kMinChannels = 8;

// The one loop of a convolution's sum that is no window, if its image's pixels are whole vectors.
// Any other image gets a padded copy from the planner, which can transpose it on the way.
std::optional<Digit> ImageChannels(const Graph& graph, const Nest& node, const Matmul& conv) {
  const SmallVector<int> loops = ChannelLoops(node, conv);
  const int64_t pixel_bytes = node.Extent(loops) * ByteWidth(graph.buffers[conv.a->buffer].type);
  if (loops.size() != 1 || node.Extent(loops) < kMinChannels || pixel_bytes % kChunkBytes != 0)
    return std::nullopt;
  return DigitsOf(node, conv.a->at, loops)[0];
}

Nest CopyNode(Graph& graph, mlir::BlockArgument element, int from, int to) {
  const Linear each{0, {1}};
  return {.loops = {{graph.buffers[from].ElementCount(), false}},
          .steps = {MakeCopy(graph, element.getLoc(), element.getType(),
                             {.buffer = from, .at = each}, {.buffer = to, .at = each})}};
}

// An image whose layout is not ours to choose gets a copy that is.
void CopyFixedImages(Graph& graph) {
  const std::vector<BufferUses> uses = FindUses(graph);
  for (Nest& node : std::exchange(graph.nodes, {})) {
    const std::optional<Matmul> conv = MatchMatmul(node);
    const std::optional<Digit> channels =
        conv && HasWindows(node, *conv->a) ? ImageChannels(graph, node, *conv) : std::nullopt;
    const int image = channels ? conv->a->buffer : 0;
    if (channels && channels->stride > 1 && (!graph.IsScratch(image) || uses[image].is_indexed)) {
      const int copy = graph.AddScratch(graph.buffers[image].type, graph.buffers[image].shape);
      Step& step = node.steps[0];
      const int operand = &*step.operands[0].access == conv->a ? 0 : 1;
      graph.nodes.push_back(CopyNode(graph, step.body->getArgument(operand), image, copy));
      step.operands[operand].access->buffer = copy;
    }
    graph.nodes.push_back(std::move(node));
  }
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph) : graph_(graph), uses_(FindUses(graph)) {}

  // The wish spreads from convolutions through the ops around them, so that none has to transpose.
  void PutChannelsLast() {
    for (const Nest& node : graph_.nodes) {
      if (const std::optional<Depthwise> depthwise = MatchDepthwise(node)) {
        WishForDepthwise(node, *depthwise);
        continue;
      }
      const std::optional<Matmul> conv = MatchMatmul(node);
      if (!conv || !HasWindows(node, *conv->a)) continue;
      if (const auto channels = ImageChannels(graph_, node, *conv))
        Wish(conv->a->buffer, *channels);
      WishFor(node, node.steps[0].results[0], conv->n);
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      const int buffer = pending_.front();
      for (const int user : Users(buffer)) Spread(graph_.nodes[user], buffer);
    }
    for (const auto& [buffer, channels] : wishes_) {
      const SmallVector<Digit> old = DigitsAround(channels, Count(buffer));
      if (channels.stride > 1) Reorder(buffer, {old[0], old[2], old[1]});
    }
  }

  // Spares a copy of such operands as the heads that attention leaves apart.
  void StraightenOperands() {
    for (const Nest& node : graph_.nodes) {
      for (const bool is_a : {true, false}) {
        const std::optional<Matmul> matmul = MatchMatmul(node);
        if (!matmul) continue;
        const Access& operand = is_a ? *matmul->a : *matmul->b;
        const LoopGroups groups{matmul->batch, is_a ? matmul->m : matmul->n, matmul->k};
        const MatrixView view = MakeMatrixView(node, groups, operand);
        if (!IsFree(operand.buffer) || uses_[operand.buffer].readers.size() > 1 ||
            (view.rows.IsEven() && view.cols.IsEven()) || HasWindows(node, operand) ||
            !graph_.Covers(node, operand)) {
          continue;
        }
        auto loops =
            llvm::to_vector(llvm::concat<const int>(groups.batch, groups.rows, groups.cols));
        llvm::erase_if(loops, [&](int loop) { return !operand.DependsOn(loop); });
        Reorder(operand.buffer, DigitsOf(node, operand.at, loops));
      }
    }
  }

 private:
  int64_t Count(int buffer) const { return graph_.buffers[buffer].ElementCount(); }
  bool IsFree(int buffer) const { return graph_.IsScratch(buffer) && !uses_[buffer].is_indexed; }

  std::set<int> Users(int buffer) const {
    std::set<int> users(uses_[buffer].readers.begin(), uses_[buffer].readers.end());
    users.insert(uses_[buffer].writers.begin(), uses_[buffer].writers.end());
    return users;
  }

  void Wish(int buffer, const Digit& channels) {
    if (!IsFree(buffer) || channels.stride <= 0 ||
        Count(buffer) % (channels.size * channels.stride) != 0) {
      return;
    }
    if (wishes_.emplace(buffer, channels).second) pending_.push_back(buffer);
  }

  void WishFor(const Nest& node, const Access& access, ArrayRef<int> loops) {
    if (loops.size() == 1) Wish(access.buffer, DigitsOf(node, access.at, loops)[0]);
  }

  // Its kernel takes either layout, so only an image that is ours to choose starts a wish.
  void WishForDepthwise(const Nest& node, const Depthwise& conv) {
    const auto copies_fixed_image = [&](int writer) {
      const Nest& copy = graph_.nodes[writer];
      const std::optional<Operand> source =
          IsElementwise(copy) ? copy.steps[0].Copied() : std::nullopt;
      return source && source->access && !IsFree(source->access->buffer);
    };
    if (!IsFree(conv.image->buffer) || node.Extent(conv.channels) < kMinChannels ||
        llvm::any_of(uses_[conv.image->buffer].writers, copies_fixed_image)) {
      return;
    }
    WishFor(node, *conv.image, conv.channels);
    WishFor(node, node.steps[0].results[0], conv.channels);
  }

  // Finds the loop that steps through the channels of `buffer`, and wishes that each other buffer
  // of the node have that loop's dimension innermost. It takes a copy, as Decompose may split
  // loops.
  void Spread(Nest node, int buffer) {
    const Digit channels = wishes_.at(buffer);
    Access* own = nullptr;
    node.ForEachAccess([&](Access& access) { own = access.buffer == buffer ? &access : own; });
    const auto coordinates = Decompose(node, own->at, DigitsAround(channels, Count(buffer)));
    if (!coordinates) return;
    const SmallVector<int64_t>& strides = (*coordinates)[1].strides;
    const size_t loop = llvm::find(strides, 1) - strides.begin();
    if (loop == strides.size()) return;
    if (const std::optional<Matmul> matmul = MatchMatmul(node)) {
      return SpreadThroughMatmul(node, *matmul, *own, loop);
    }
    node.ForEachAccess([&](const Access& other) {
      const int64_t stride = other.at.strides[loop];
      const bool is_alike = Count(other.buffer) == Count(buffer) && stride == channels.stride;
      Wish(other.buffer,
           {is_alike ? channels.size : SizeAt(other.buffer, stride, channels.size), stride});
    });
  }

  // The size of the buffer's own dimension of this stride, or `fallback` if it has none.
  int64_t SizeAt(int buffer, int64_t stride, int64_t fallback) const {
    int64_t inside = 1;
    for (const int64_t size : llvm::reverse(graph_.buffers[buffer].shape)) {
      if (inside == stride && size > 1) return size;
      inside *= size;
    }
    return fallback;
  }

  // A product of an image and weights is a convolution with a window of one pixel.
  void SpreadThroughMatmul(const Nest& node, const Matmul& matmul, const Access& own, int loop) {
    const bool a_is_image = graph_.IsScratch(matmul.a->buffer);
    if (!matmul.batch.empty() || a_is_image == graph_.IsScratch(matmul.b->buffer)) return;
    const SmallVector<int>& filters = a_is_image ? matmul.n : matmul.m;
    const Access& result = node.steps[0].results[0];
    if (node.loops[loop].reduced) {
      WishFor(node, result, filters);
    } else if (own.buffer == result.buffer && llvm::is_contained(filters, loop)) {
      WishFor(node, a_is_image ? *matmul.a : *matmul.b, matmul.k);
    }
  }

  // `digits` are the buffer's dimensions in their new order. Does nothing unless all users agree.
  void Reorder(int buffer, const SmallVector<Digit>& digits) {
    Access place{.buffer = buffer};
    int64_t stride = Count(buffer);
    for (const Digit& digit : digits) place.at.strides.push_back(stride /= digit.size);
    std::map<int, Nest> changed;
    for (const int user : Users(buffer)) {
      changed[user] = graph_.nodes[user];
      if (!Relocate(changed[user], buffer, digits, place)) return;
    }
    for (auto& [user, node] : changed) graph_.nodes[user] = std::move(node);
    graph_.buffers[buffer].shape.clear();
    for (const Digit& digit : digits) graph_.buffers[buffer].shape.push_back(digit.size);
  }

  Graph& graph_;
  const std::vector<BufferUses> uses_;
  std::map<int, Digit> wishes_;  // The dimension that each buffer should have innermost.
  std::deque<int> pending_;
};

}  // namespace

void ChooseLayouts(Graph& graph) {
  CopyFixedImages(graph);
  LayoutChooser chooser(graph);
  chooser.PutChannelsLast();
  chooser.StraightenOperands();
}

}  // namespace gridmark::codegen
