#include "import/onnx/sequence.h"

#include "import/onnx/operator.h"
#include "passes/builder/scan.h"

namespace hone::onnx {
namespace {

Term stand_in(Emitter& emitter, const Sequence* sequence) {
  Tensor tensor{.type = DataType::kVariant, .shape = {0}, .data = Bytes::copy_of({})};
  if (sequence != nullptr) tensor.annotations.set(*sequence);
  return emitter.constant(std::move(tensor));
}

const Sequence* find_sequence(const Term& term) { return term.tensor().annotations.find<Sequence>(); }

Term head(const Term& vector, const Term& end) { return slice(vector, {{0, vector.emitter().ints({0}), end}}); }
Term tail(const Term& vector, const Term& begin) {
  return slice(vector, {{0, begin, vector.emitter().ints({kToEnd})}});
}

std::ptrdiff_t checked_position(const Term& index, std::size_t limit) {
  const std::int64_t position = index.ints()[0];
  require(position >= 0 && std::cmp_less(position, limit), "position {} is outside its sequence", position);
  return position;
}

}  // namespace

Sequence::Sequence(Emitter& emitter, DataType type, Terms items)
    : emitter_(&emitter), type_(type), items_(std::move(items)) {
  for (const Term& item : *items_)
    require(item.type() == type, "a sequence of {} cannot hold {}", type_name(type), type_name(item.type()));
}

const Sequence& Sequence::of(const Term& term) {
  const Sequence* found = find_sequence(term);
  if (found == nullptr) fail("its input is no sequence");
  return *found;
}

Term Sequence::as_term() const { return stand_in(*emitter_, this); }

Term Sequence::length() const {
  return items_ ? emitter_->scalar(static_cast<double>(items_->size()), kInt32) : count_;
}

void Sequence::admit(const Shape& shape) {
  if (!shared_) shared_ = shape;
  require(shared_->size() == shape.size(), "the items of a sequence that the run indexes must have one rank");
  std::ranges::transform(*shared_, shape, shared_->begin(),
                         [](auto left, auto right) { return left == right ? left : kUnknownSize; });
}

int Sequence::rank() const {
  if (!shared_) fail("its sequence has no items yet, so their rank is not known");
  return rank_of(*shared_);
}

Sequence Sequence::packed() const {
  if (!items_) return *this;
  Sequence result = *this;
  Terms elements = {emitter_->constant(Tensor{.type = type_, .shape = {0}, .data = Bytes::copy_of({})})};
  Terms sizes = {emitter_->ints({})};
  for (const Term& item : *items_) {
    result.admit(item.shape());
    elements.push_back(as_vector(item));
    sizes.push_back(shape_vector(item));
  }
  result.elements_ = concat(elements, 0);
  result.sizes_ = concat(sizes, 0);
  result.count_ = length();
  result.items_.reset();
  return result;
}

Term Sequence::from_start(const Term& position) const { return wrap_indices(as_scalar(narrow(position)), length()); }

std::pair<Term, Term> Sequence::start_of(const Term& index) const {
  if (rank() == 0) return {index, index * 0};
  const Term earlier =
      reshape(head(sizes_, index * rank()), concat({expand_dims(index, 0), emitter_->ints({rank()})}, 0));
  return {reduce(Op::SUM, reduce(Op::REDUCE_PROD, earlier, {1}, false), {0}, false), index * rank()};
}

Term Sequence::with_shared_sizes(const Term& item, int skipped_axes) const {
  Sizes sizes = item.sizes();
  for (int axis = 0; shared_ && !may_grow_ && axis < rank(); ++axis) {
    if ((*shared_)[axis] != kUnknownSize) sizes[skipped_axes + axis] = {(*shared_)[axis]};
  }
  return emitter_->refine(item, sizes);
}

Term Sequence::at(const Term& position) const {
  const Term index = from_start(position);
  if (items_ && index.is_constant()) return (*items_)[checked_position(index, items_->size())];
  const Sequence all = packed();
  if (all.rank() == 0) return gather(all.elements_, index, 0);
  const auto [first, first_size] = all.start_of(index);
  const Term sizes = gather(all.sizes_, emitter_->ints(count_from(0, all.rank())) + first_size, 0);
  const Term end = first + reduce(Op::REDUCE_PROD, sizes, {0}, false);
  return all.with_shared_sizes(reshape(slice(all.elements_, {{0, first, end}}), sizes));
}

Sequence Sequence::with(const Term& item, const Term& position) const {
  const Term index = position ? from_start(position) : length();
  if (items_ && index.is_constant()) {
    Terms items = *items_;
    items.insert(items.begin() + checked_position(index, items.size() + 1), item);
    return {*emitter_, type_, items};
  }
  Sequence all = packed();
  all.admit(item.shape());
  const auto [first, first_size] = position ? all.start_of(index) : std::pair<Term, Term>();
  const auto insert = [](const Term& list, const Term& added, const Term& at) {
    return concat(at ? Terms{head(list, at), added, tail(list, at)} : Terms{list, added}, 0);
  };
  all.elements_ = insert(all.elements_, as_vector(item), first);
  all.sizes_ = insert(all.sizes_, shape_vector(item), first_size);
  all.count_ = all.count_ + 1;
  return all;
}

Sequence Sequence::without(const Term& position) const {
  const Term index = position ? from_start(position) : length() - 1;
  if (items_ && index.is_constant()) {
    Terms items = *items_;
    items.erase(items.begin() + checked_position(index, items.size()));
    return {*emitter_, type_, items};
  }
  Sequence all = packed();
  const auto [first, first_size] = all.start_of(index);
  const auto [next, next_size] = all.start_of(index + 1);
  all.elements_ = concat({head(all.elements_, first), tail(all.elements_, next)}, 0);
  all.sizes_ = concat({head(all.sizes_, first_size), tail(all.sizes_, next_size)}, 0);
  all.count_ = all.count_ - 1;
  return all;
}

Term Sequence::joined(std::int64_t axis, bool is_new_axis) const {
  if (items_) return is_new_axis ? stack(*items_, axis) : concat(*items_, axis);
  const Term first_sizes = rank() == 0 ? emitter_->ints({}) : gather(sizes_, emitter_->ints(count_from(0, rank())), 0);
  if (is_new_axis)
    return move_axis(with_shared_sizes(reshape(elements_, concat({expand_dims(count_, 0), first_sizes}, 0)), 1), 0,
                     axis);
  const int along = resolve_axis(axis, rank());
  Sequence open = *this;
  if (open.shared_) (*open.shared_)[along] = kUnknownSize;
  if (along == 0)
    return open.with_shared_sizes(
        reshape(elements_, concat({emitter_->ints({-1}), slice(first_sizes, 0, 1, kToEnd)}, 0)));
  return open.with_shared_sizes(
      scan(count_ - 1, {open.at(emitter_->scalar(0, kInt32))}, [&](const Term& turn, const Terms& now) {
        return Terms{concat({now[0], open.at(turn + 1)}, along)};
      })[0]);
}

std::vector<Sequence> Sequence::mapped(const Term& count, const std::function<Terms(const Term&)>& function) {
  constexpr std::int64_t kMostItems = 4096;
  Emitter& emitter = count.emitter();
  const auto append = [&](Terms lists, const Term& position) {
    const Terms items = function(position);
    for (std::size_t list = 0; list < items.size(); ++list) {
      if (list == lists.size()) lists.push_back(Sequence(emitter, items[list].type(), {}).as_term());
      lists[list] = of(lists[list]).with(items[list], {}).as_term();
    }
    return lists;
  };
  Terms lists;
  if (count.is_constant() && count.ints()[0] > 0 && count.ints()[0] <= kMostItems) {
    for (const std::int64_t position : count_from(0, count.ints()[0]))
      lists = append(lists, emitter.scalar(static_cast<double>(position), kInt32));
  } else {
    std::vector<DataType> types;
    emitter.rehearse([&] {
      for (const Term& item : function(emitter.input("position", kInt32, {}))) types.push_back(item.type());
    });
    for (const DataType type : types) lists.push_back(Sequence(emitter, type, {}).as_term());
    Carried carried;
    lists = carried.from_tensors(scan(count, carried.to_tensors(lists), [&](const Term& turn, const Terms& now) {
      return carried.to_tensors(append(carried.from_tensors(now, true), turn));
    }));
  }
  std::vector<Sequence> results;
  for (const Term& list : lists) results.push_back(of(list));
  return results;
}

Sequence Sequence::of_parts(const Term& x, int axis, const Term& sizes, bool keeps_axis) {
  const auto finish = [&](const Term& part) { return keeps_axis ? part : squeeze(part, {axis}); };
  if (sizes.size(0) > 0) {
    Terms parts = split(x, axis, sizes);
    std::ranges::transform(parts, parts.begin(), finish);
    return {x.emitter(), x.type(), parts};
  }
  const Term ends = x.emitter().apply(Op::CUMSUM, {sizes, x.emitter().scalar(0, kInt32)});
  return mapped(size_of(sizes, 0), [&](const Term& position) {
    const Term end = gather(ends, position, 0);
    return Terms{finish(slice(x, {{axis, end - gather(sizes, position, 0), end}}))};
  })[0];
}

Terms Carried::to_tensors(const Terms& values) {
  Terms tensors;
  for (std::size_t index = 0; index < values.size(); ++index) {
    require(!is_empty_optional(values[index]), "an optional whose presence the run decides is not supported");
    if (is_tensor(values[index])) {
      tensors.push_back(values[index]);
      continue;
    }
    const Sequence packed = Sequence::of(values[index]).packed();
    Sequence& known = sequences_.try_emplace(index, packed).first->second;
    if (packed.shared_) known.admit(*packed.shared_);
    tensors.insert(tensors.end(), {packed.elements_, packed.sizes_, packed.count_});
  }
  return tensors;
}

Terms Carried::from_tensors(const Terms& tensors, bool is_in_loop) const {
  Terms values;
  for (std::size_t at = 0; at < tensors.size();) {
    const auto known = sequences_.find(values.size());
    if (known == sequences_.end()) {
      values.push_back(tensors[at++]);
      continue;
    }
    require(at + 3 <= tensors.size(), "a sequence stands where a tensor did");
    Sequence sequence = known->second;
    for (Term* part : {&sequence.elements_, &sequence.sizes_, &sequence.count_}) *part = tensors[at++];
    sequence.may_grow_ = sequence.may_grow_ || is_in_loop;
    values.push_back(sequence.as_term());
  }
  return values;
}

Term empty_optional(Emitter& emitter) { return stand_in(emitter, nullptr); }
bool is_empty_optional(const Term& term) { return !is_tensor(term) && find_sequence(term) == nullptr; }

}  // namespace hone::onnx
