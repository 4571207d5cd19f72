#include "codegen/plan/schedule_rows.h"

#include <bit>

#include "codegen/graph/match_matmul.h"
#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"

namespace gridmark::codegen {
namespace {

// These are rules of thumb, and none was fitted. docs/performance.md has the speeds that they give.
//
// A worked example: the softmax of 4096 rows of 4096 f16 on sm_90a. A thread takes 8 columns at
// once, so a row is 512 vectors. A warp would keep 128 elements in each thread, and 128 threads
// keep 32, which is few enough. The 4096 rows then fill the device, and a block has one of them.

constexpr int kMaxLanes = 8;  // A chunk of 16-bit elements.
constexpr int kMaxCodesPerByte = 4;
constexpr int kUsualBlock = 256;
constexpr int kMaxBlock = 1024;  // The limit of both vendors' GPUs.
// Per multiprocessor. With fewer, the latency of memory shows.
constexpr int kBusyThreads = 512;
// The elements of a row that one thread keeps in registers: by choice, and at most. A block of
// kMaxBlock threads has only 64 registers for each, so there the most is half of this.
constexpr int kUsualKept = 16;
constexpr int kMaxKept = 64;
// A reduction of up to this many terms, such as a 5 x 5 window, is unrolled in one thread.
constexpr int kMaxWindow = 32;
// If threads run along the rows, this many neighbours read adjacent vectors: 128 bytes of chunks.
constexpr int kMinRowsSideBySide = 8;
// A cluster of up to 8 blocks runs on every GPU that has clusters (CUDA Programming Guide, "Thread
// Block Clusters"). Its blocks are small enough that a multiprocessor overlaps the passes of
// several.
constexpr int kMaxCluster = 8;
constexpr int kClusterBlock = 256;
// Blocks meet several times for each row. Below this many columns, that takes longer than it saves.
constexpr int kMinClusterCols = 24576;
// A sum is split among blocks only if each thread would otherwise make more loads than twice this.
constexpr int kMinPartLoads = 8;
constexpr int kMaxSumParts = 128;

// The access that moves the most elements. Of equals, the first.
const Access* Largest(const Nest& nest, ArrayRef<const Access*> accesses) {
  const Access* largest = nullptr;
  for (const Access* access : accesses) {
    if (largest == nullptr || nest.Extent(access->at) > nest.Extent(largest->at)) largest = access;
  }
  return largest;
}

int ContiguousLoop(const Nest& nest, const Access& access) {
  const SmallVector<int> loops =
      nest.LoopsBy(access.at, [&](int i) { return access.at.strides[i] != 0; });
  // Of a window and the positions that it slides over, the positions.
  const auto* found = llvm::find_if(loops, [&](int i) {
    return !nest.loops[i].reduced && access.at.strides[i] == access.at.strides[loops.back()];
  });
  return loops.empty() ? -1 : found != loops.end() ? *found : loops.back();
}

void MoveToBack(SmallVector<int>& loops, int loop) {
  if (!llvm::is_contained(loops, loop)) return;
  llvm::erase(loops, loop);
  loops.push_back(loop);
}

// `run` is the number of positions of which the lanes take a whole share.
int ChooseLanes(const Nest& nest, const std::vector<Buffer>& buffers, const Access& anchor,
                int64_t run) {
  int width = ByteWidth(buffers[anchor.buffer].type);
  for (const Access* access : llvm::concat<const Access*>(nest.Loads(), nest.Stores())) {
    // An access of at most a quarter of the size, such as a bias, does not decide the width.
    if (nest.Extent(access->at) * 4 > nest.Extent(anchor.at)) {
      width = std::min(width, ByteWidth(buffers[access->buffer].type));
    }
  }
  int lanes = std::min(kChunkBytes / width, kMaxLanes);
  while (run % lanes != 0) lanes /= 2;
  return lanes;
}

// A warp covers a few vectors of several of the output's lines, so that its reads fill memory
// sectors too.
void ArrangeForTransposing(RowsDispatch& rows, int read_loop, int write_loop) {
  Nest& nest = rows.nest;
  int64_t run = 4 * rows.lanes;
  while (nest.loops[write_loop].extent % run != 0) run /= 2;
  nest.Split(write_loop, run);
  rows.loops.rows = nest.LoopsBy(nest.Stores().back()->at, [](int) { return true; });
  MoveToBack(rows.loops.rows, read_loop + (read_loop > write_loop));
  MoveToBack(rows.loops.rows, write_loop + 1);
}

// A cluster keeps a long row in its registers, and also spreads few rows over the device.
bool ShareInCluster(const Hardware& hardware, RowsDispatch& rows) {
  const Nest& nest = rows.nest;
  const int64_t cols = nest.ReductionLength();
  const auto is_word = [](const Step& step) {
    const Type type = step.Yielded(0).getType();
    return !step.reduces || (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 32);
  };
  if (!hardware.HasClusters() || !rows.along_cols || cols < kMinClusterCols ||
      !HasSeveralPasses(nest) || !llvm::all_of(nest.steps, is_word)) {
    return false;
  }
  int& threads = rows.threads_per_row = kClusterBlock;
  int& blocks = rows.blocks_per_row;
  const auto kept = [&] { return CeilDiv(cols, threads * blocks); };
  const auto is_idle = [&] {
    return nest.Iterations() / cols * blocks * threads < hardware.multiprocessors * kBusyThreads;
  };
  const auto wants_more = [&] { return kept() > kMaxKept || (is_idle() && kept() > kUsualKept); };
  while (blocks < kMaxCluster && wants_more()) blocks *= 2;
  while (threads < kMaxBlock && wants_more()) threads *= 2;
  rows.unrolled = kept() <= (threads == kMaxBlock ? kMaxKept / 2 : kMaxKept);
  return true;
}

void ShareRows(const Hardware& hardware, RowsDispatch& rows) {
  const Nest& nest = rows.nest;
  const int64_t cols = nest.ReductionLength();
  const int64_t row_vectors = nest.Iterations() / cols / (rows.along_cols ? 1 : rows.lanes);
  const int64_t col_vectors = cols / (rows.along_cols ? rows.lanes : 1);
  int& threads = rows.threads_per_row;
  const auto share = [&] { return CeilDiv(col_vectors, threads); };
  const auto is_idle = [&] {
    return row_vectors * threads < hardware.multiprocessors * kBusyThreads;
  };

  if (rows.along_cols) {
    // A few threads read a whole memory sector.
    while (threads < 4 && threads < col_vectors) threads *= 2;
    // Within a warp, threads combine their results by shuffles. More need shared memory, so each
    // further step is taken only for a longer share.
    while (threads < hardware.lanes && share() > 1 && share() * rows.lanes > kUsualKept)
      threads *= 2;
    while (threads < kUsualBlock && share() * rows.lanes > 2 * kUsualKept) threads *= 2;
    while (threads < kMaxBlock && (share() * rows.lanes > kMaxKept || (is_idle() && share() > 1)))
      threads *= 2;
    rows.rows_per_block = std::max(kUsualBlock / 2 / threads, 1);
    rows.unrolled = share() * rows.lanes <= (threads == kMaxBlock ? kMaxKept / 2 : kMaxKept);
    return;
  }
  const int side_by_side =
      std::min<int64_t>(std::bit_ceil<uint64_t>(row_vectors), kMinRowsSideBySide);
  // A long reduction is shared only to fill the device, while each thread has more than 4 terms.
  while (cols > kMaxWindow && is_idle() && share() > 4 && threads * side_by_side < kMaxBlock / 2)
    threads *= 2;
  rows.rows_per_block = std::max(kUsualBlock / threads, side_by_side);
  rows.unrolled = HasSeveralPasses(nest) ? share() * rows.lanes <= kMaxKept : share() <= kMaxWindow;
}

// The weights that a product unpacks as it goes are in no buffer, but they order its sum.
const Access* UnpackedFactor(const Nest& nest) {
  for (auto [i, step] : llvm::enumerate(nest.steps)) {
    const auto factors = step.has_rows_and_columns ? MatchProduct(step) : std::nullopt;
    for (const int factor : factors ? ArrayRef(*factors) : ArrayRef<int>()) {
      const Access& read = *step.operands[factor].access;
      if (nest.ProducerOf(read.buffer, i)) return &read;
    }
  }
  return nullptr;
}

RowsDispatch ScheduleRows(const Hardware& hardware, const std::vector<Buffer>& buffers, Nest nest) {
  RowsDispatch rows{.nest = std::move(nest)};
  const Nest& own = rows.nest;
  const Access* store = Largest(own, own.Stores());
  const Access* unpacked = UnpackedFactor(own);
  const Access* load = unpacked != nullptr ? unpacked : Largest(own, own.Loads());
  const Access& anchor =
      load != nullptr && own.Extent(load->at) > own.Extent(store->at) ? *load : *store;
  LoopGroups& loops = rows.loops;
  loops.rows = own.LoopsBy(store->at, [&](int i) { return !own.loops[i].reduced; });
  loops.cols = own.LoopsBy(anchor.at, [&](int i) { return own.loops[i].reduced; });
  // Windows are short, so threads go along the result.
  const int contiguous =
      ContiguousLoop(own, HasWindows(own, anchor) && !loops.rows.empty() ? *store : anchor);
  if (contiguous < 0) return rows;
  rows.along_cols = own.loops[contiguous].reduced;
  MoveToBack(rows.along_cols ? loops.cols : loops.rows, contiguous);
  // The codes in one byte are too few for a thread's lanes, which then take several bytes.
  const bool is_in_byte = unpacked != nullptr && rows.along_cols && loops.cols.size() > 1 &&
                          own.loops[contiguous].extent <= kMaxCodesPerByte;
  const int64_t run =
      is_in_byte ? own.Extent(ArrayRef(loops.cols).take_back(2)) : own.loops[contiguous].extent;
  if (hardware.IsCpu()) {
    if (is_in_byte) rows.lanes = own.loops[contiguous].extent;
    // LLVM vectorises the innermost loop, which must be a plain one.
    while (loops.rows.size() > 1) {
      loops.batch.push_back(loops.rows.front());
      loops.rows.erase(loops.rows.begin());
    }
    rows.unrolled = own.ReductionLength() <= (rows.along_cols ? 1 : kMaxWindow);
    return rows;
  }

  rows.lanes = ChooseLanes(own, buffers, anchor, run);
  if (!loops.cols.empty()) {
    if (!ShareInCluster(hardware, rows)) ShareRows(hardware, rows);
  } else if (load != nullptr && own.Extent(load->at) == own.Iterations() &&
             ContiguousLoop(own, *load) != contiguous) {
    ArrangeForTransposing(rows, ContiguousLoop(own, *load), contiguous);
  }
  return rows;
}

int64_t CountRowBlocks(const RowsDispatch& rows) {
  return CeilDiv(rows.nest.Extent(rows.loops.rows) / (rows.along_cols ? 1 : rows.lanes),
                 rows.rows_per_block);
}

// The nest's one sum, if its few blocks would leave the device idle for long. Sets their number.
std::optional<int> SplitLongSum(const Hardware& hardware, RowsDispatch& rows) {
  const Nest& nest = rows.nest;
  const auto sum = llvm::find_if(nest.steps, [](const Step& step) { return step.reduces; });
  if (rows.threads_per_row == 1 || HasSeveralPasses(nest) || !MatchReduction(*sum)->IsSum())
    return std::nullopt;
  const int step = sum - nest.steps.begin();
  const Type type = sum->Yielded(0).getType();
  const bool stores_before = llvm::any_of(nest.Stores(), [&](const Access* store) {
    return nest.ProducerOf(store->buffer, step).has_value();
  });
  const int64_t loads =
      nest.ReductionLength() / rows.threads_per_row / (rows.along_cols ? rows.lanes : 1);
  const int64_t threads = CountRowBlocks(rows) * rows.rows_per_block * rows.threads_per_row;
  const int64_t parts = std::min<int64_t>(
      {hardware.multiprocessors * kMaxBlock / threads, loads / kMinPartLoads, kMaxSumParts});
  if (parts <= 2 || stores_before ||
      !(type.isInteger(32) || type.isF32() || type.isF16() || type.isBF16()))
    return std::nullopt;
  rows.blocks_per_row = parts;
  rows.unrolled = false;
  return step;
}

}  // namespace

bool HasSeveralPasses(const Nest& nest) {
  return llvm::count_if(nest.steps, [](const Step& step) { return step.reduces; }) > 1 ||
         !llvm::all_of(nest.Stores(), [&](const Access* store) { return nest.IsPerRow(*store); });
}

void AddRows(const Hardware& hardware, Nest nest, PlanBuilder& plan) {
  RowsDispatch rows = ScheduleRows(hardware, plan.buffers(), std::move(nest));
  const std::optional<int> sum = SplitLongSum(hardware, rows);
  if (!sum) return plan.Add(std::move(rows));
  const ElementType type = SumType(*ToElementType(rows.nest.steps[*sum].Yielded(0).getType()));
  rows.partials = plan.AddScratch("partials", type, rows.blocks_per_row, 1,
                                  RoundUp(rows.nest.Extent(rows.loops.rows), kMaxLanes));
  SplitSumDispatch total{
      *rows.partials, rows.blocks_per_row, {rows.nest, *sum, {{}, {}, rows.loops.rows}}};
  plan.Add(std::move(rows));
  plan.Add(std::move(total));
}

}  // namespace gridmark::codegen
