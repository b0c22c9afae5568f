// The verifier of the IR, on programs that are broken by hand.
#include "graph/planner/inspect/verifier.h"

#include "graph/lower/lower.h"
#include "graph/primitives/index_math.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

::testing::AssertionResult is_refused(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const MalformedProgram& fault) {
    if (std::string_view(fault.what()).find(words) != std::string_view::npos)
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << fault.what();
  }
  return ::testing::AssertionFailure() << "it was accepted";
}

/// joined[:4] = x * weights;  joined[4:] = -joined[:4];  y = the sum of joined
class HandWrittenProgram : public ::testing::Test {
 protected:
  HandWrittenProgram() {
    program.inputs = {x};
    program.outputs = {y};
    program.primitives = {{Map{}, joined, {4}, {i}, at(x, i) * at(weights, i)},
                          {Map{}, joined, {4}, {i + 4}, -at(joined, i)},
                          {Map{}, y, {}, {}, sum_of(8, index(8))}};
  }

  static Expr at(TensorId tensor, const Expr& position) {
    return load(tensor, DataType::F32, {position});
  }
  Expr sum_of(int64_t claimed, const Expr& count) const {
    return reduce(Op::Add, kFirstBoundVariable, at(joined, variable(kFirstBoundVariable, claimed)),
                  count);
  }
  ::testing::AssertionResult is_refused_for(std::string_view words) const {
    return is_refused([&] { Verifier().check(program); }, words);
  }
  ::testing::AssertionResult first_value_is_refused(const Expr& value, std::string_view words) {
    program.primitives[0].value = value;
    return is_refused_for(words);
  }

  Program program;
  const TensorId x = program.add_tensor(DataType::F32, {4}, Role::Input);
  const TensorId weights = program.add_constant(f32({4}, {1, 2, 3, 4}));
  const TensorId joined = program.add_tensor(DataType::F32, {8});
  const TensorId y = program.add_tensor(DataType::F32, {}, Role::Output);
  const Expr i = variable(0, 4);
};

TEST_F(HandWrittenProgram, PassesAsItIs) { EXPECT_NO_THROW(Verifier().check(program)); }

TEST_F(HandWrittenProgram, ALoadMustMatchItsTensor) {
  EXPECT_TRUE(first_value_is_refused(
      at(9, i), "primitive 0 (map, of nodes []): its value: there is no tensor t9"));
  EXPECT_TRUE(first_value_is_refused(load(x, DataType::F32, {i, i}), "rank 1, but gets 2"));
  EXPECT_TRUE(first_value_is_refused(cast(load(x, DataType::I32, {i}), DataType::F32),
                                     "t0 is f32, but is loaded as i32"));
  EXPECT_TRUE(first_value_is_refused(at(x, cast(i, DataType::I64)), "wrong type"));
}

TEST_F(HandWrittenProgram, AValueMustHaveItsOutputsTypeAndNoAccumulator) {
  EXPECT_TRUE(first_value_is_refused(cast(at(x, i), DataType::I32), "it is i32, and not f32"));
  EXPECT_TRUE(first_value_is_refused(accumulator(), "no accumulator"));
  EXPECT_TRUE(first_value_is_refused({}, "it has no value"));
}

TEST_F(HandWrittenProgram, AnIndexMustStayWithinItsAxis) {
  EXPECT_TRUE(first_value_is_refused(at(x, i + 1), "reaches 4 on axis 0 of t0"));
  EXPECT_TRUE(first_value_is_refused(at(x, 2 - i), "reaches -1"));
  EXPECT_TRUE(first_value_is_refused(at(x, to_index(at(x, i), {0, 4})), "reaches 4"));
}

TEST_F(HandWrittenProgram, ALooseRangeIsNoFault) {
  const Expr position = i - i / 3 * 2;  // 0, 1, 2, 1
  ASSERT_LT(position->range.low, 0);
  program.primitives[0].value = at(x, position);
  EXPECT_NO_THROW(Verifier().check(program));
}

TEST_F(HandWrittenProgram, AVariableMustBeBoundAndClaimItsTrueRange) {
  program.primitives[2].value = sum_of(8, index(9));
  EXPECT_TRUE(is_refused_for("variable 32 claims an extent of 8, but takes 9 values"));
  EXPECT_TRUE(first_value_is_refused(at(x, variable(1, 4)), "variable 1 is not bound"));
  EXPECT_TRUE(first_value_is_refused(at(x, variable(0, 3)), "claims an extent of 3"));
}

TEST_F(HandWrittenProgram, EachElementMustBeStoredOnce) {
  program.primitives[1].store = {i + 5};
  EXPECT_TRUE(is_refused_for("its store: an index reaches 8"));
  program.primitives[1].store = {i + 3};
  EXPECT_TRUE(is_refused_for("element 7 of t2 is never stored"));
  program.primitives.erase(program.primitives.begin() + 1);
  EXPECT_TRUE(is_refused_for("t2 has 8 elements, but 4 are stored"));
}

TEST_F(HandWrittenProgram, AnElementMustBeWrittenBeforeItIsRead) {
  std::swap(program.primitives[1], program.primitives[2]);
  EXPECT_TRUE(is_refused_for("it reads t2[7] before primitive 2 has written that"));
  std::swap(program.primitives[0], program.primitives[1]);
  EXPECT_TRUE(is_refused_for("it reads t2 before that is written"));
}

TEST_F(HandWrittenProgram, AConstantThatIsReadMustHaveItsData) {
  program.tensors[weights].data = f32({3}, {1, 2, 3});
  EXPECT_TRUE(is_refused_for("but its data is f32 [3]"));
  program.tensors[weights].data.reset();
  EXPECT_TRUE(is_refused_for("the constant t1 has no data"));
}

TEST_F(HandWrittenProgram, StridesMustBeALayout) {
  program.tensors[joined].strides = {2};
  EXPECT_TRUE(is_refused_for("t2: strides [2] are no layout"));
}

TEST_F(HandWrittenProgram, ThePlannerNamesThePassAfterWhichItIsMalformed) {
  program.primitives[0].value = at(x, i + 1);
  EXPECT_TRUE(is_refused([&] { make_plan(program, {}); }, "malformed after lowering: primitive 0"));
}

TEST_F(HandWrittenProgram, PrimitivesOfOneLaunchMustNeedNothingOfEachOther) {
  Plan plan = make_unfused_plan(program);
  plan.launches = {{0, 1}, {1, 3}};
  EXPECT_TRUE(is_refused([&] { Verifier().check(plan); }, "before primitive 1 has written that"));
  plan.launches = {{0, 1}, {1, 2}};
  EXPECT_TRUE(is_refused([&] { Verifier().check(plan); }, "primitive 2 is in no launch"));
}

Plan planned_classifier() {
  const TestGraph test = small_classifier(1, 12);
  return make_plan(lower(test.graph, test.shapes()).program, {});
}

TEST(VerifiedPlan, LiveTensorsMustNotShareThePool) {
  Plan plan = planned_classifier();
  const TensorId first = plan.program.primitives[0].output;
  plan.pool.placements[first].offset = plan.pool.buffers[0];
  EXPECT_TRUE(is_refused([&] { Verifier().check(plan); }, "lies outside the pool"));
  std::ranges::fill(plan.pool.placements, Placement{});
  EXPECT_TRUE(is_refused([&] { Verifier().check(plan); }, "overlap in the pool"));
}

TEST(VerifiedPlan, AContractionMustBeWellFormed) {
  const Program sound = planned_classifier().program;
  const auto is_refused_after = [&](const auto& change, std::string_view words) {
    Program program = sound;
    change(std::get<Contraction>(program.primitives[0].kind));
    return is_refused([&] { Verifier().check(program); }, words);
  };
  EXPECT_TRUE(is_refused_after([](Contraction& own) { own.channels += 1; }, "its extents are"));
  EXPECT_TRUE(is_refused_after([](Contraction& own) { own.rows.stride = 0; }, "a stride of 0"));
  EXPECT_TRUE(is_refused_after([](Contraction& own) { own.rows.input += 1; }, "claims an extent"));
  EXPECT_TRUE(is_refused_after([](Contraction& own) { own.weight = own.input; }, "is not bound"));
  EXPECT_TRUE(is_refused_after([](Contraction& own) { own.input = cast(own.input, DataType::U8); },
                               "multiplies u8 by f32"));
}

TEST(VerifiedSizes, AnIndexIsCheckedAtThePresentSizesAndLeavesNoGuard) {
  Program program{.sizes = std::make_shared<Sizes>(std::vector<Sizes::Argument>{{"length", 6}})};
  const Extent length = program.sizes->argument(0);
  program.inputs = {program.add_tensor(DataType::F32, {length}, Role::Input)};
  program.outputs = {program.add_tensor(DataType::F32, {length}, Role::Output)};
  const Expr i = variable(0, length);
  const Expr mirrored = load(0, DataType::F32, {index(length) - 1 - i});
  const Expr one_too_far = load(0, DataType::F32, {index(length) - i});
  program.primitives = {{Map{}, 1, {length}, {i}, mirrored}};
  const size_t guards = program.sizes->guards().size();
  EXPECT_NO_THROW(Verifier().check(program));
  program.primitives[0].value = one_too_far;
  EXPECT_TRUE(is_refused([&] { Verifier().check(program); }, "reaches 6"));
  EXPECT_EQ(program.sizes->guards().size(), guards);
}

}  // namespace
}  // namespace ocellus::testing
