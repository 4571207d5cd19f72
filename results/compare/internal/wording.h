// The phrases that the printed forms of a comparison share.
#pragma once

#include <string>
#include <vector>

#include "results/compare/compare.h"
#include "results/markdown.h"

namespace gridmark {

// "2 regressed, 498 same; geometric mean +0.1%"
std::string Totals(const Comparison& comparison);

// Sentences on the cases that were skipped as unchanged, and on the binaries that changed.
std::vector<std::string> Remarks(const Comparison& comparison);

// The base time, the new time, the change and its interval; with `lost`, also the time that a step
// has lost. What is unknown is empty.
std::vector<std::string> Figures(const CaseComparison& result, bool lost = false);

// How a step of the program changed, on the GPU and on the host. It follows the program's name.
std::string DescribeSteps(const ProgramComparison& program);

// A C++ kernel as its source names it, without its parameters. Any other name stays as it is.
std::string KernelTitle(const std::string& symbol);

// "+1.500 us"
std::string SignedTime(double ns);

// One line on why a case has its verdict.
std::string Explanation(const CaseComparison& result);

// "binary size 1.00 KiB -> 2.00 KiB, gemm registers 96 -> 128"
std::string DescribeDifferences(const std::vector<Difference>& differences);

}  // namespace gridmark
