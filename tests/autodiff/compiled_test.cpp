// Every registered op and its derivatives give the same bits in a graph and on a stream.

#include <algorithm>

#include "autodiff/op_rows.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

Inputs make_inputs(const OpRow& row, RandomData& random) {
  Inputs inputs;
  for (const InputSpec& spec : row.inputs)
    inputs.push_back(random.uniform(spec.shape, spec.low, spec.high));
  return inputs;
}

Inputs value_and_derivatives(const OpRow& row, const Inputs& values) {
  Inputs x(values.size());
  std::ranges::transform(values, x.begin(), variable);
  const Tensor y = row.function(x);
  Inputs results = vjp(y, x, y.detach());
  results.push_back(y);
  results.push_back(jvp(y, x, values));
  return results;
}

Inputs through_symbols(const OpRow& row, const Inputs& x) {
  GraphBuilder builder;
  Inputs symbols;
  for (const Tensor& input : x)
    symbols.push_back(builder.symbol_like("x" + std::to_string(symbols.size()), input));
  Inputs outputs;
  for (const Tensor& result : value_and_derivatives(row, symbols))
    outputs.push_back(builder.define("y" + std::to_string(outputs.size()), result));
  return builder.compile(outputs)(x);
}

void expect_same(const Inputs& got, const Inputs& want) {
  ASSERT_EQ(got.size(), want.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(got[i], want[i])) << i;
}

NYBBLE_TARGET_SUITE(CompiledOps);

TEST_P(CompiledOps, GiveTheirEagerBitsInAGraphAndOnAStream) {
  const Stream stream(target_device());
  for (const OpRow& row : op_rows()) {
    SCOPED_TRACE(row.op);
    RandomData random;
    const auto function = [&](const Inputs& x) { return value_and_derivatives(row, x); };
    const Inputs examples = make_inputs(row, random);
    const Inputs x = make_inputs(row, random);
    const Inputs want = function(x);
    EXPECT_NO_THROW({
      const Graph graph = compile(function, examples);
      graph(examples);  // Leaves other values in the arena.
      expect_same(graph(x), want);
    });
    EXPECT_NO_THROW(expect_same(through_symbols(row, x), want));
    const StreamScope scope(stream);
    expect_same(function(x), want);
  }
}

}  // namespace
}  // namespace nybble::testing
