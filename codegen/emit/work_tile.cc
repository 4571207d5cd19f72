#include "codegen/emit/work_tile.h"

#include "codegen/internal/rounding.h"

namespace gridmark::codegen {
namespace {

constexpr int64_t kBandRows = 2048;

}  // namespace

int64_t CountWorkTiles(const MatmulDispatch& matmul) {
  return CountTiles(matmul.problem, matmul.schedule) * matmul.schedule.split_k;
}

Index FirstStepOfPart(const Index& part, int64_t steps, int64_t parts) {
  const Index even = part * (steps / parts);
  return even + Min(part, steps % parts);
}

WorkTile LocateWorkTile(const MatmulDispatch& matmul, const Index& number) {
  const auto& [problem, schedule] = std::tie(matmul.problem, matmul.schedule);
  const int cluster_rows = schedule.tile_m * schedule.cluster;
  // Batches that look up their right operand often find the same one, so a band spans several.
  const int64_t stacked = matmul.b.lookup ? problem.batch : 1;
  const int64_t batch_rows = CeilDiv(problem.m, cluster_rows);
  const int64_t rows = stacked * batch_rows;
  const int64_t cols = CeilDiv(problem.n, schedule.tile_n);
  const int64_t steps = CeilDiv(problem.k, schedule.tile_k);
  const int64_t parts = schedule.split_k;
  const SmallVector<Index> at =
      Delinearize(number, {problem.batch / stacked, parts, rows * cols, schedule.cluster});

  const int64_t band = std::min(rows, CeilDiv(kBandRows, cluster_rows));
  const SmallVector<Index> in_bands = Delinearize(at[2], {CeilDiv(rows, band), band * cols});
  const Index band_top = in_bands[0] * band;
  const Index height = rows % band == 0 ? band : Min(rows - band_top, band);

  const SmallVector<Index> in_stack =
      Delinearize(band_top + in_bands[1] % height, {stacked, batch_rows});
  const Index batch = at[0] + in_stack[0];
  return {.batch = batch,
          .output_batch = batch * parts + at[1],
          .row = in_stack[1] * cluster_rows + at[3] * schedule.tile_m,
          .col = in_bands[1] / height * schedule.tile_n,
          .first_step = FirstStepOfPart(at[1], steps, parts),
          .end_step = FirstStepOfPart(at[1] + 1, steps, parts)};
}

}  // namespace gridmark::codegen
