// Every registered op's derivatives, against central differences in float64 on the CPU, and then
// in float32 on each target against those.

#include <algorithm>
#include <set>

#include "autodiff/op_rows.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"
#include "tensor/node.h"

namespace nybble::testing {
namespace {

// The error of a central difference is about step^2 plus 1e-16 / step, times the function's scale.
constexpr double kStep = 1e-5;
constexpr double kDifferenceTolerance = 1e-7;
// float32 rounds to 6e-8, and a second derivative of these rows takes a few hundred operations.
constexpr double kSingleTolerance = 2e-5;

std::vector<DType> exact_dtypes(const OpRow& row) {
  if (row.field == Field::kReal) return {DType::kFloat64};
  return {DType::kFloat64, DType::kComplex128};
}

DType single(DType dtype) { return is_complex(dtype) ? DType::kComplex64 : DType::kFloat32; }

Tensor narrow(const Tensor& x) { return x.cast(single(x.dtype())).to(target_device()); }

Inputs each(const Inputs& inputs, const std::function<Tensor(const Tensor&)>& f) {
  Inputs result(inputs.size());
  std::ranges::transform(inputs, result.begin(), f);
  return result;
}

// Values that float32 holds too, so that both precisions stand at the same point.
Inputs make_inputs(const OpRow& row, DType dtype, RandomData& random) {
  Inputs inputs;
  for (const InputSpec& spec : row.inputs) {
    inputs.push_back(narrow(random.uniform(spec.shape, spec.low, spec.high, dtype)).cast(dtype));
  }
  return inputs;
}

Tensor real_dot(const Tensor& a, const Tensor& b) { return sum(real(conj(a) * b)); }

// A point, with a direction in the inputs and one in the output.
struct Probe {
  Inputs x;
  Inputs tangents;
  Tensor cotangent;

  Probe narrowed() const { return {each(x, narrow), each(tangents, narrow), narrow(cotangent)}; }

  Probe moved(double distance) const {
    Probe result = *this;
    for (std::size_t i = 0; i < x.size(); ++i) result.x[i] = x[i] + distance * tangents[i];
    return result;
  }
};

struct Derivatives {
  Derivatives(const Function& f, const Probe& probe) {
    const Inputs x = each(probe.x, variable);
    y = f(x);
    forward = jvp(y, x, probe.tangents);
    reverse = vjp(y, x, probe.cotangent);
    // The Hessian is symmetric, so this gradient is its product with the tangents. The term with
    // zero weight keeps a linear function's gradient dependent on x.
    Tensor slope = 0 * real_dot(probe.cotangent, y);
    for (std::size_t i = 0; i < x.size(); ++i)
      slope = slope + real_dot(reverse[i], probe.tangents[i]);
    curvature = grad(slope, x);
  }

  Tensor y;
  Tensor forward;
  Inputs reverse;
  Inputs curvature;
};

// Relative to the largest value, since each element's error comes from sums over the others.
AssertionResult close(const Tensor& got, const Tensor& want, double tolerance) {
  return within_abs(got, want, tolerance * std::max(1.0, max(abs(want)).item<double>()));
}

void check_against_differences(const Function& f, const Probe& probe, const Derivatives& got) {
  const Derivatives ahead(f, probe.moved(kStep));
  const Derivatives behind(f, probe.moved(-kStep));
  const auto difference = [](const Tensor& a, const Tensor& b) { return (a - b) / (2 * kStep); };
  EXPECT_TRUE(close(got.forward, difference(ahead.y, behind.y), kDifferenceTolerance)) << "jvp";

  Tensor pulled = zeros({}, DType::kFloat64);
  for (std::size_t i = 0; i < probe.x.size(); ++i) {
    ASSERT_EQ(got.reverse[i].shape(), probe.x[i].shape());
    ASSERT_EQ(got.reverse[i].dtype(), probe.x[i].dtype());
    pulled = pulled + real_dot(got.reverse[i], probe.tangents[i]);
    EXPECT_TRUE(close(got.curvature[i], difference(ahead.reverse[i], behind.reverse[i]),
                      kDifferenceTolerance))
        << "second derivative by input " << i;
  }
  EXPECT_TRUE(close(pulled, real_dot(probe.cotangent, got.forward), 1e-12)) << "vjp against jvp";
}

// float32 takes the fused kernels and their rules, where float64 takes decompositions.
void check_single_precision(const OpRow& row, const Probe& probe, const Derivatives& want) {
  const Derivatives got(row.function, probe.narrowed());
  if (!row.surrogate) {
    EXPECT_TRUE(close(got.y, want.y, kSingleTolerance)) << "float32 value";
  }
  EXPECT_EQ(got.forward.device(), target_device());
  EXPECT_TRUE(close(got.forward, want.forward, kSingleTolerance)) << "float32 jvp";
  for (std::size_t i = 0; i < probe.x.size(); ++i) {
    EXPECT_EQ(got.reverse[i].device(), target_device());
    EXPECT_TRUE(close(got.reverse[i], want.reverse[i], kSingleTolerance)) << "float32 vjp " << i;
    EXPECT_TRUE(close(got.curvature[i], want.curvature[i], kSingleTolerance))
        << "float32 second derivative " << i;
  }
}

class EveryOp : public ::testing::TestWithParam<std::tuple<OpRow, Target>> {};

TEST_P(EveryOp, HasTheDerivativesOfFiniteDifferences) {
  const auto& [row, target] = GetParam();
  const Function& exact_function = row.surrogate ? row.surrogate : row.function;
  for (const DType dtype : exact_dtypes(row)) {
    if (!target.device.holds(single(dtype))) continue;
    SCOPED_TRACE(dtype);
    const ScopedTarget host({Device(), target.isa});
    RandomData random;
    Probe probe{make_inputs(row, dtype, random)};
    const auto direction = [&](const Tensor& x) { return random.normal(x.shape(), x.dtype()); };
    probe.tangents = each(probe.x, direction);
    probe.cotangent = direction(exact_function(probe.x));
    const Derivatives derivatives(exact_function, probe);
    check_against_differences(exact_function, probe, derivatives);

    const ScopedTarget use(target);
    check_single_precision(row, probe, derivatives);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryOp,
                         ::testing::Combine(::testing::ValuesIn(op_rows()),
                                            ::testing::ValuesIn(available_targets())),
                         [](const auto& test) {
                           const auto& row = std::get<OpRow>(test.param);
                           const std::size_t number = test.index / available_targets().size();
                           return row.op + "_" + std::to_string(number) + "_" +
                                  std::get<Target>(test.param).name();
                         });

void collect_ops(const Node* node, const std::string& name, std::set<const Op*>& found) {
  if (node == nullptr) return;
  if (node->op != nullptr && node->op->name == name) found.insert(node->op);
  for (const Slot& slot : node->slots) collect_ops(slot.edge.node.get(), name, found);
}

TEST(OpRegistry, EveryOpWithADerivativeHasARow) {
  std::set<const Op*> checked;
  for (const OpRow& row : op_rows()) {
    RandomData random;
    const Inputs x =
        each(each(make_inputs(row, exact_dtypes(row).back(), random), narrow), variable);
    std::set<const Op*> found;
    collect_ops(row.function(x).impl().edge.node.get(), row.op, found);
    EXPECT_FALSE(found.empty()) << "the row of " << row.op << " does not record it";
    checked.merge(found);
  }
  for (const Op* op : registered_ops()) {
    if (op->name == "to") continue;  // It takes two devices: see webgpu/gradients_test.cpp.
    EXPECT_TRUE(!op->has_derivative() || checked.contains(op))
        << op->name << " needs a row in op_rows.cpp";
  }
}

TEST(OpRegistry, OnlyTheseOpsLackADerivative) {
  const std::set<std::string_view> expected = {
      // Their results are integers or bools.
      "equal", "not_equal", "less", "less_equal", "bitwise_not", "bitwise_and", "bitwise_or",
      "bitwise_xor", "left_shift", "right_shift", "argmax", "argmin", "argsort", "nonzero",
      "wrap_indices", "encode_elements",
      // Its operand is an integer.
      "decode_elements",
      // They run only while nothing is recorded.
      "unpack", "amax", "in-place operation",
      // They raise.
      "from_codes", "columnwise with hadamard", "KvCache.append", "attention over a KvCache"};
  std::set<std::string_view> found;
  for (const Op* op : registered_ops()) {
    if (!op->has_derivative()) found.insert(op->name);
  }
  EXPECT_EQ(found, expected);
}

}  // namespace
}  // namespace nybble::testing
