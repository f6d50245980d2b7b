#include "cluster/weight_store.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "compute/kernel.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;
using WeightPointer = std::shared_ptr<const Weight>;

constexpr int64_t kFloats = 40'000;
constexpr size_t kBytes = kFloats * sizeof(float);

Tensor floats_from(float first, int64_t count = kFloats) {
  Tensor tensor(kFloat32, {count});
  std::ranges::generate(tensor.mutable_elements<float>(), [&] { return first++; });
  return tensor;
}

// For operators that keep the type and shape.
WeightPointer derived_by(std::string_view operation, const std::vector<WeightPointer>& sources) {
  return std::make_shared<Weight>(
      Weight{sources[0]->type, sources[0]->shape, {}, parse_operation(operation), sources});
}

Tensor negated(const Tensor& tensor) {
  return Kernel(parse_operation("Neg")).evaluate({{Value(tensor)}})[0].tensor();
}

Tensor resolve_one(WeightStore& store, const WeightPointer& weight) {
  return store.resolve({&weight, 1})[0];
}

ContentHash upload(WeightStore& store, const Tensor& tensor) {
  const ContentHash hash = ContentHash::of(tensor.bytes());
  WeightStore::Upload upload = store.begin(hash, tensor.byte_size());
  upload.append(tensor.bytes().first(tensor.byte_size() / 3));
  upload.append(tensor.bytes().subspan(tensor.byte_size() / 3));
  upload.finish();
  return hash;
}

Tensor floats_in(const fs::path& path, size_t offset = 0) {
  const std::shared_ptr<MappedFile> file = MappedFile::open(path);
  return {kFloat32, {kFloats}, file->bytes().data() + offset, file};
}

class WeightStoreTest : public testing::Test {
 protected:
  std::vector<fs::path> cached_files() const {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(cache_))
      if (entry.is_regular_file()) files.push_back(entry);
    return files;
  }

  bool is_on_disk(const ContentHash& hash) const {
    return WeightStore(cache_).find(hash, kFloat32, {kFloats}).has_value();
  }

  // Old enough for its hashes to be remembered.
  const fs::path model_ = fs::path(TROUPE_TEST_DATA) / "models/bert_legacy/model.onnx";
  const ScratchFolder scratch_;
  const fs::path cache_ = scratch_.path() / "cache";
};

TEST_F(WeightStoreTest, HashesInParallelAsInOneGo) {
  WeightStore store(cache_);
  for (const int64_t count : {0, 1, 16'384, 1 << 20, (3 << 20) + 7}) {
    const Tensor tensor = floats_from(0, count);
    EXPECT_EQ(store.hash_of(tensor), ContentHash::of(tensor.bytes())) << count;
  }
}

TEST_F(WeightStoreTest, FindsAnUploadAfterARestartAndKnowsItsHash) {
  for (const int64_t count : {int64_t{0}, int64_t{1}, kFloats}) {
    const Tensor tensor = floats_from(1, count);
    WeightStore first(cache_);
    EXPECT_FALSE(first.find(ContentHash::of(tensor.bytes()), kFloat32, {count}));
    const ContentHash hash = upload(first, tensor);

    WeightStore second(cache_);
    const Tensor found = second.find(hash, kFloat32, {count}).value();
    EXPECT_EQ(found, tensor);
    EXPECT_FALSE(found.is_exclusive());
    EXPECT_EQ(second.hash_of(found), hash);
    EXPECT_EQ(second.bytes_hashed(), 0);
    EXPECT_FALSE(second.find(hash, kFloat32, {count + 1}));
    EXPECT_FALSE(second.find(hash, kString, {count / 8}));
  }
}

TEST_F(WeightStoreTest, APartOfAnUploadHasItsOwnHash) {
  WeightStore store(cache_);
  const Tensor whole = *store.find(upload(store, floats_from(1)), kFloat32, {kFloats});
  EXPECT_EQ(store.hash_of(whole.view(0, {100})), ContentHash::of(floats_from(1, 100).bytes()));
}

TEST_F(WeightStoreTest, RefusesAnUploadThatIsNotWhatWasPromised) {
  const std::pair<Tensor, const char*> cases[] = {
      {floats_from(2), "arrived damaged"},
      {floats_from(1, kFloats - 1), "lacks its last 4 bytes"},
      {floats_from(1, kFloats + 1), "got 4 bytes too many"},
  };
  WeightStore store(cache_);
  const ContentHash hash = ContentHash::of(floats_from(1).bytes());
  for (const auto& sent : cases) {
    const auto send = [&] {
      WeightStore::Upload upload = store.begin(hash, kBytes);
      upload.append(sent.first.bytes());
      upload.finish();
    };
    EXPECT_THAT(send, ThrowsMessage<Error>(HasSubstr(sent.second)));
    EXPECT_FALSE(store.find(hash, kFloat32, {kFloats}));
    EXPECT_TRUE(cached_files().empty());
  }
  EXPECT_THAT([&] { store.begin(hash, SIZE_MAX); },
              ThrowsMessage<Error>(HasSubstr("fits neither")));
}

TEST_F(WeightStoreTest, ASecondLoadReadsAndDerivesNothing) {
  const auto load = [&](WeightStore& store) {
    return resolve_one(store, derived_by("Neg", {Weight::of(floats_in(model_, 3))}));
  };
  WeightStore first(cache_);
  const Tensor made = load(first);
  EXPECT_EQ(made, negated(floats_in(model_, 3)));
  EXPECT_NE(file_behind(made), nullptr);
  EXPECT_EQ(first.bytes_hashed(), kBytes);
  EXPECT_EQ(first.bytes_derived(), kBytes);

  WeightStore second(cache_);
  EXPECT_EQ(load(second), made);
  EXPECT_EQ(second.bytes_hashed(), 0);
  EXPECT_EQ(second.bytes_derived(), 0);
  EXPECT_EQ(second.hash_of(floats_in(model_, 4)), ContentHash::of(floats_in(model_, 4).bytes()));
}

TEST_F(WeightStoreTest, SeesAFileOverwrittenInPlaceEvenUnderItsOldTime) {
  const fs::path path = scratch_.path() / "weights.data";
  std::ofstream(path).close();
  const fs::file_time_type old_time = fs::last_write_time(model_);
  WeightStore store(cache_);
  for (int version = 0; version < 20; ++version) {
    const Tensor content = floats_from(version);
    std::fstream(path).write(content.data<char>(), kBytes);
    fs::last_write_time(path, old_time);
    ASSERT_EQ(resolve_one(store, derived_by("Neg", {Weight::of(floats_in(path))})),
              negated(content));
  }
}

TEST_F(WeightStoreTest, EqualRecipesShareOneTensorAndOthersDoNot) {
  const auto source = [](float first) { return Weight::of(floats_from(first)); };
  const std::vector<WeightPointer> weights = {
      derived_by("Sub", {source(1), source(2)}),
      derived_by("Sub", {source(1), source(2)}),
      derived_by("Sub", {source(2), source(1)}),
      derived_by("Add", {source(1), source(2)}),
      derived_by("LeakyRelu alpha=0.5", {source(-8)}),
      derived_by("LeakyRelu alpha=0.25", {source(-8)}),
      source(7),
  };
  WeightStore store(cache_);
  const std::vector<Tensor> tensors = store.resolve(weights);
  std::vector<float> firsts(tensors.size());
  std::ranges::transform(tensors, firsts.begin(), [](const Tensor& t) { return *t.data<float>(); });
  EXPECT_THAT(firsts, testing::ElementsAre(-1, -1, 1, 3, -4, -2, 7));
  EXPECT_EQ(tensors[0].data(), tensors[1].data());
  EXPECT_EQ(tensors[6].data(), weights[6]->stored.data());
  EXPECT_EQ(store.bytes_derived(), 5 * kBytes);
}

TEST_F(WeightStoreTest, StoresNeitherIntermediateNorSmallResults) {
  WeightPointer doubled = Weight::of(floats_from(1));
  for (int i = 0; i < 40; ++i) doubled = derived_by("Add", {doubled, doubled});
  const std::vector<WeightPointer> weights = {doubled,
                                              derived_by("Neg", {Weight::of(floats_from(1, 2))})};
  WeightStore store(cache_);
  const std::vector<Tensor> tensors = store.resolve(weights);
  EXPECT_EQ(*tensors[0].data<float>(), 0x1p40F);
  EXPECT_EQ(show(tensors[1]), "f32[2]{-1,-2}");
  EXPECT_EQ(cached_files().size(), 1);
}

TEST_F(WeightStoreTest, RefusesARecipeThatGivesAnotherShape) {
  Weight weight = *derived_by("Neg", {Weight::of(floats_from(1))});
  weight.shape = {2, kFloats};
  WeightStore store(cache_);
  EXPECT_THAT(
      [&] { resolve_one(store, std::make_shared<Weight>(weight)); },
      ThrowsMessage<Error>(HasSubstr("gives float32[40000] for a weight that is declared")));
}

TEST_F(WeightStoreTest, MakesDamagedFilesAgain) {
  const WeightPointer weight = derived_by("Neg", {Weight::of(floats_in(model_))});
  const auto load_afresh = [&] {
    WeightStore store(cache_);
    EXPECT_EQ(resolve_one(store, weight), negated(weight->sources[0]->stored));
    EXPECT_EQ(store.bytes_hashed(), kBytes);
    EXPECT_EQ(store.bytes_derived(), kBytes);
  };
  load_afresh();
  for (const bool refilled_with_zeros : {true, false}) {
    for (const fs::path& file : cached_files()) {
      const size_t size = fs::file_size(file);
      fs::resize_file(file, size / 4);
      if (refilled_with_zeros) fs::resize_file(file, size);
    }
    load_afresh();
  }
}

TEST_F(WeightStoreTest, ForgetsEntriesThatWereWrittenTo) {
  const WeightPointer weight = derived_by("Neg", {Weight::of(floats_from(1))});
  WeightStore first(cache_);
  resolve_one(first, weight);
  const ContentHash hash = upload(first, floats_from(2));
  ASSERT_TRUE(is_on_disk(hash));
  ASSERT_EQ(cached_files().size(), 2);
  for (const fs::path& file : cached_files()) std::fstream(file).seekp(kBytes / 2).put('x');

  EXPECT_FALSE(is_on_disk(hash));
  for (const size_t bytes_derived : {kBytes, size_t{0}}) {
    WeightStore later(cache_);
    EXPECT_EQ(resolve_one(later, weight), negated(floats_from(1)));
    EXPECT_EQ(later.bytes_derived(), bytes_derived);
  }
}

TEST_F(WeightStoreTest, KeepsNothingFromAFileThatChangedAfterItWasHashed) {
  const fs::path path = scratch_.path() / "weights.data";
  std::ofstream(path).write(floats_from(1).data<char>(), kBytes);
  const Tensor mapped = floats_in(path);
  WeightStore store(cache_);
  for (uint64_t before = 1; before != store.bytes_hashed();) {  // until its hash is remembered
    before = store.bytes_hashed();
    store.hash_of(mapped);
  }

  fs::permissions(path, fs::perms::owner_all);
  EXPECT_EQ(resolve_one(store, derived_by("Abs", {Weight::of(mapped)})), floats_from(1));

  std::fstream(path).write(floats_from(2).data<char>(), kBytes);
  EXPECT_THAT([&] { resolve_one(store, derived_by("Neg", {Weight::of(mapped)})); },
              ThrowsMessage<Error>(HasSubstr("overwritten while it was being loaded")));
  EXPECT_EQ(resolve_one(store, derived_by("Neg", {Weight::of(floats_from(1))})),
            negated(floats_from(1)));
}

TEST_F(WeightStoreTest, EvictsTheLeastRecentlyUsed) {
  WeightStore store(cache_, kBytes * 7 / 2);
  std::vector<ContentHash> hashes;
  for (const float first : {0, 1, 2}) hashes.push_back(upload(store, floats_from(first)));
  EXPECT_TRUE(is_on_disk(hashes[0]));
  hashes.push_back(upload(store, floats_from(3)));
  std::vector<bool> kept(hashes.size());
  for (size_t i = 0; i < hashes.size(); ++i) kept[i] = is_on_disk(hashes[i]);
  EXPECT_THAT(kept, testing::ElementsAre(true, false, true, true));
  EXPECT_EQ(store.find(hashes[1], kFloat32, {kFloats}), floats_from(1));
}

TEST_F(WeightStoreTest, WorksInMemoryWhereTheDiskCannotBeUsed) {
  std::ofstream(scratch_.path() / "file").close();
  const std::pair<fs::path, uint64_t> cases[] = {
      {scratch_.path() / "file/cache", WeightStore::kDefaultMostBytes},
      {"", WeightStore::kDefaultMostBytes},
      {cache_, 0},
  };
  for (const auto& [folder, most_bytes] : cases) {
    WeightStore store(folder, most_bytes);
    const int64_t baseline = live_bytes();
    {
      const Tensor found = store.find(upload(store, floats_from(1)), kFloat32, {kFloats}).value();
      const WeightPointer weight = derived_by("Neg", {Weight::of(found)});
      const Tensor result = resolve_one(store, weight);
      EXPECT_EQ(result, negated(floats_from(1)));
      EXPECT_EQ(resolve_one(store, weight).data(), result.data());
    }
    EXPECT_EQ(live_bytes(), baseline) << folder;
  }
  EXPECT_FALSE(fs::exists(cache_));
}

TEST_F(WeightStoreTest, AnUploadSurvivesADiskThatFillsUp) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const size_t room : {size_t{10}, kBytes / 2, kBytes}) {
    WeightStore store(cache_);
    const rlimit small{room, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const ContentHash hash = upload(store, floats_from(1));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_EQ(store.find(hash, kFloat32, {kFloats}), floats_from(1)) << room;
    EXPECT_TRUE(cached_files().empty());
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(WeightStoreTest, StoresThatShareASmallFolderAllGetRightAnswers) {
  std::array<std::jthread, 4> users;
  for (std::jthread& user : users)
    user = std::jthread([&] {
      for (int i = 0; i < 50; ++i) {
        WeightStore store(cache_, 3 * kBytes);
        const Tensor source = floats_from(i % 5);
        EXPECT_EQ(resolve_one(store, derived_by("Neg", {Weight::of(source)})), negated(source));
      }
    });
}

}  // namespace
}  // namespace troupe::core
