// Changes to a product's nest that keep its results, and give its operands better shapes. A factor
// may gain bounds with no padding, which stands for zero, so only a packed copy can read it then.
#pragma once

#include "codegen/graph/match_matmul.h"
#include "codegen/plan/plan_builder.h"

namespace gridmark::codegen {

// The channels of one group that a convolution sums over. Nothing if they are several loops.
std::optional<int64_t> CountChannels(const Nest& conv);

// Makes each pixel's channels contiguous and whole chunks, by a copy of the image in `type`. False
// if the image is not laid out so that this could be done.
bool PadChannels(Nest& conv, ElementType type, PlanBuilder& plan);

// Makes one group of up to `most_channels` channels and `most_filters` filters from neighbouring
// ones, with zeros in the filters where they do not belong together. An infinite input then spoils
// the results of those neighbours too.
void MergeGroups(Nest& conv, int64_t most_channels, int64_t most_filters);

// For a product in which each row looks its weights up: multiplies all rows by each entry of the
// table, and keeps the results that they had asked for. So the table is read once. Nothing if that
// would take longer than reading each row's own.
std::optional<MatmulDispatch> MultiplyByEveryEntry(Nest product);

// For an operand whose rows come in evenly spaced runs, as the pixels of images with their channels
// first do: makes each run an item of the batch, if that lets the operand be read in place.
std::optional<MatmulDispatch> BatchUnevenRows(const Nest& product,
                                              function_ref<bool(const MatrixView&)> is_readable);

// The views and the sizes of a product. Its schedule is not chosen yet.
MatmulDispatch DescribeProduct(const Nest& nest, const Matmul& matmul);

}  // namespace gridmark::codegen
